"""What a run spends beside its rollouts: on breeding, validating and saving, and on GIFs.

Run: python -m benchmarks.overhead
"""

import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.common import config, machine, trained
from flappy.config.schema import Config
from flappy.networks import Population
from flappy.training.callbacks.run_files import RunFiles
from flappy.training.loop import Trainer

_GENTLE = ["algo.newcomer_share=0", "algo.mutation.sigma_min=2e-4", "algo.mutation.sigma_max=2e-4"]
# The command, timing its own calls of Gifs._draw.
_TIMED = """
import atexit, time
from flappy import cli
from flappy.training.callbacks.gifs import Gifs
film, spent = Gifs._draw, []
def timed(*arguments, **options):
    began = time.perf_counter()
    film(*arguments, **options)
    spent.append(time.perf_counter() - began)
Gifs._draw = timed
atexit.register(lambda: print(len(spent), sum(spent)))
cli.main()
"""


def generation_over_rollout(settings: Config, champion: Population) -> tuple[float, float]:
    """Whole generations, files written too, over their rollouts; and the survivors' share."""
    training = Trainer(replace(settings, generations=10**6, max_seconds=5.0), champion.genomes[0])
    survival = []
    with tempfile.TemporaryDirectory() as folder:
        writer = RunFiles(training, Path(folder), training.snapshot())
        writer.on_start()
        for report in training.generations():
            writer.on_generation(report)
            survival.append(report.statistics.survival)
        writer.close()
    return training.totals.seconds / training.totals.rollout_seconds, statistics.mean(survival)


def filming(job: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        command = [sys.executable, "-c", _TIMED, "train", *job.split(), f"hydra.run.dir={folder}"]
        films, seconds = subprocess.check_output(command, text=True).split()[-2:]
    whole = time.perf_counter() - began
    return (
        f"{films} GIFs took {float(seconds):.2f} s of {whole:.1f} s, {float(seconds) / whole:.1%}"
    )


def main() -> None:
    print(machine())
    for model, count in [("dense", 4096), ("conv", 1024)]:
        job = [f"model={model}", "device=cpu"]
        _, champion = trained(config(*job))
        job += [f"population_size={count}", "target_score=null"]
        for label, extra in [("slight mutations", _GENTLE), ("the default GA", [])]:
            ratio, survival = generation_over_rollout(config(*job, *extra), champion)
            print(f"{model}, {label}, {survival:.0%} surviving: {ratio:.2f}x its rollout")
    for run in (
        "game=flappy",
        "game=flappy_trees",
        "game=flappy_pixel",
        "game=trex",
        "game=snake generations=60",
    ):
        print(f"{run}: {filming(run)}")


if __name__ == "__main__":
    main()
