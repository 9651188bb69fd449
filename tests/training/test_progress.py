import re

from conftest import start


def test_long_validation_shows_its_progress(flappy):
    flappy("train", "hydra.run.dir=immortal", "gif_seconds=0")
    job = ["init_from=immortal", "population_size=2", "max_steps=1000000"]
    with start("train", *job) as process:
        line = next(line for line in process.stdout if "validating" in line)
        process.kill()
    assert re.match(r"validating: [\d,]+ of [\d,]+ courses", line)
