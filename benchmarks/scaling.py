"""How throughput and memory grow with the population, and with the number of ranks.

Run: python -m benchmarks.scaling [--plot docs/scaling.png]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import torch
from matplotlib.figure import Figure

from benchmarks.common import machine

SIZES = (100, 1_000, 10_000, 100_000, 1_000_000)
_TRAIN = ["-m", "flappy", "train", "target_score=null", "gif_seconds=0"]


class Point(NamedTuple):
    speed: float  # million live steps a second, over whole generations
    gigabytes: float  # the process's peak


def run(folder: Path, *job: str, ranks: int = 1) -> Point:
    launcher = [
        "-m",
        "torch.distributed.run",
        "--master-addr=127.0.0.1",
        f"--nproc-per-node={ranks}",
    ]
    command = [
        sys.executable,
        *(launcher if ranks > 1 else []),
        *_TRAIN,
        *job,
        f"hydra.run.dir={folder}",
    ]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(job)} failed")
    summary = json.loads((folder / "summary.json").read_text())
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Point(summary["live_steps"] / summary["seconds"] / 1e6, peak / 1e9)


def by_population(folder: Path) -> dict[str, list[Point]]:
    """The default dense run, from a champion. Every size plays the same generations."""
    run(folder / "start", "generations=20")
    places = [("fused", "cpu"), ("tensor", "cpu")]
    if torch.cuda.is_available():
        places += [("fused", "cuda"), ("tensor", "cuda")]
    curves: dict[str, list[Point]] = {}
    for engine, device in places:
        for size in SIZES:
            length = f"generations={2 if (engine, device) == ('tensor', 'cpu') else 8}"
            job = [f"engine={engine}", f"device={device}", f"population_size={size}", length]
            place = folder / f"{engine}_{device}_{size}"
            point = run(place, f"init_from={folder / 'start'}", "validation_episodes=64", *job)
            curves.setdefault(f"{engine}, {device}", []).append(point)
            print(
                f"| {engine}, {device} | {size:,} | {point.speed:.3g} | {point.gigabytes:.2f} |",
                flush=True,
            )
    return curves


def by_ranks(folder: Path) -> None:
    job = ["game=snake", "generations=60", "threads=1", "device=cpu", "test_episodes=2"]
    one, two = (run(folder / f"ranks_{n}", *job, ranks=n).speed for n in (1, 2))
    same = len({(folder / f"ranks_{n}/history.csv").read_text() for n in (1, 2)}) == 1
    print(f"Snake, one thread a rank: 1 rank {one:.3g}, 2 ranks {two:.3g}: {two / one:.2f}x")
    print(f"The histories are {'the same' if same else 'DIFFERENT'}.")


def plot(curves: dict[str, list[Point]], path: str) -> None:
    figure = Figure(figsize=(9, 3.4), dpi=100, layout="constrained")
    titles = ("million live steps a second", "peak memory, GB")
    for column, (axes, title) in enumerate(zip(figure.subplots(1, 2), titles, strict=True)):
        for label, points in curves.items():
            axes.plot(SIZES, [point[column] for point in points], "o-", label=label)
        axes.set(xscale="log", yscale=("log", "linear")[column], xlabel="dense birds", title=title)
        axes.grid(alpha=0.3)
    axes.set_ylim(bottom=0)
    axes.legend()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", help="a .png file")
    parser.add_argument("--only", choices=["population", "ranks"])
    options = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        if options.only != "ranks":
            print("| engine | birds | million live steps/s | GB |\n|---|---|---|---|")
            curves = by_population(Path(folder))
            if options.plot:
                plot(curves, options.plot)
        if options.only != "population":
            by_ranks(Path(folder))


if __name__ == "__main__":
    main()
