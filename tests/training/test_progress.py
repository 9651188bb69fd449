import re


def test_long_validation_shows_its_progress(flappy, monkeypatch):
    flappy("train", "hydra.run.dir=immortal", "gif_seconds=0")
    monkeypatch.setattr("flappy.render.progress._LONGEST_SILENCE", 0.01)
    job = ["init_from=immortal", "population_size=2", "generations=1", "gif_seconds=0"]
    out = flappy("train", *job, "max_steps=3000").out
    assert re.search(r"^validating: [\d,]+ of [\d,]+ courses", out, re.MULTILINE)
