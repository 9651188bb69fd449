"""Hold the proof against play, on champions with perturbed weights.

Run: python -m benchmarks.proofs [RUN] [--champions 200]
"""

import argparse
import sys
from collections import Counter

import torch

from benchmarks.common import perturbed
from flappy.engines import make_engine
from flappy.games import Courses
from flappy.games.interfaces import HardCourses
from flappy.interop.opening import open_champion
from flappy.networks import Population
from flappy.proofs import prove

SIGMAS = (1e-3, 1.0)  # from harmless to fatal


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?")
    parser.add_argument("--champions", type=int, default=200)
    options = parser.parse_args()
    settings, champion = open_champion(options.run)[:2]
    game, steps = settings.game, settings.max_steps
    fused, tensor = (make_engine(game, champion, name, "cpu") for name in ("fused", "tensor"))
    courses = Courses.test(1000)
    if isinstance(game, HardCourses):
        courses = game.hardened(courses, 500, steps)

    verdicts: Counter[str] = Counter()
    faults = 0
    sigmas = SIGMAS[0] * (SIGMAS[1] / SIGMAS[0]) ** torch.linspace(0, 1, options.champions)
    for seed, sigma in enumerate(sigmas.tolist()):
        bird: Population = perturbed(champion, 1, sigma, seed)
        proof = prove(game, bird, settings.proof_states)
        died = not fused.play(bird, courses, steps).survived.all()
        verdict = {True: "immortal", False: "mortal", None: "undecided"}[proof.immortal]
        verdicts[f"{verdict}, {'died' if died else 'never died'} in play"] += 1
        faults += bool(proof.immortal and died)
        if proof.immortal is False:
            killer = Courses.test(1, seed).scripted([proof.draws])
            faults += any(e.play(bird, killer, proof.steps).survived for e in (fused, tensor))

    for verdict, count in sorted(verdicts.items()):
        print(f"{count:5} {verdict}")
    if faults:
        sys.exit(f"{faults} verdicts disagree with play.")
    print("Every killing course kills on both engines, and no immortal bird died.")


if __name__ == "__main__":
    main()
