"""Train on several seeds, and report each champion on fresh test courses.

Run: python -m benchmarks.learning --seeds 20 [Hydra overrides]
"""

import argparse
import statistics
from collections import Counter

from benchmarks.common import config, machine, trained
from flappy.games import WON
from flappy.games.wording import has_survival
from flappy.networks import Population
from flappy.parsing.plain import flatten
from flappy.training.loop import Trainer


def _test(training: Trainer, champion: Population) -> dict[str, float]:
    """Control tasks and environments are judged in the real Gymnasium, by the plain module."""
    settings, game = training.config, training.config.game
    if not has_survival(game):
        from benchmarks.plain_loop import mean_return

        return {"return in Gymnasium": mean_return(settings.module(champion.genomes[0]), settings)}
    test = training.test()
    assert test
    outcome = test.outcome
    figures = {"test score": outcome.score, "test survival": outcome.survived}
    if (won := outcome.cause == WON).any():
        figures["steps to win"] = outcome.steps[won]
    return {name: float(values.double().mean()) for name, values in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="seeds 0 to this, less one")
    parser.add_argument("--first", type=int, default=0, help="added to each seed")
    parser.add_argument("overrides", nargs="*")
    options = parser.parse_args()
    print(machine(), *options.overrides)

    stops, rows = [], []
    for seed in range(options.first, options.first + options.seeds):
        settings = config(*options.overrides, f"seed={seed}")
        training, champion = trained(settings)
        assert training.champion
        stops.append(training.stop_reason())
        rows.append(
            {
                "generations": training.totals.generations,
                "seconds": training.totals.seconds,
                "evaluations": training.totals.generations * settings.population_size,
                "million live steps": training.totals.live_steps / 1e6,
                **_test(training, champion),
                **flatten(training.objective.findings(training.champion).summary),
            }
        )
        figures = ", ".join(f"{name} {value:.5g}" for name, value in rows[-1].items())
        print(f"seed {seed}: {stops[-1]}, {figures}", flush=True)

    print("stops:", ", ".join(f"{stop} {count}" for stop, count in Counter(stops).items()))
    if "test survival" in rows[0]:
        print("perfect champions:", sum(row["test survival"] == 1 for row in rows))
    for name in rows[0]:
        values = [row[name] for row in rows if name in row]
        median = statistics.median(values)
        print(f"{name}: median {median:.4g}, from {min(values):.4g} to {max(values):.4g}")


if __name__ == "__main__":
    main()
