"""What the page holds of one run: its result, its games, and its learning as a film."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from flappy.analysis import evaluation, past_champions
from flappy.analysis.evaluation import Evaluation, Progress
from flappy.analysis.playback import Replay
from flappy.analysis.studies import StoredRun
from flappy.config.schema import Config
from flappy.config.sharing import command_for, local_paths, without_folders
from flappy.engines import make_engine
from flappy.engines.function_game import FunctionGame
from flappy.errors import BadInput, notify
from flappy.games import Courses, wording
from flappy.networks import Population
from flappy.parsing.plain import as_written, flatten
from flappy.render import results
from flappy.render.page import charts, programme
from flappy.render.page.programme import EARLIER_CHAMPION, FIRST_COURSE, FLOCK, OTHER_COURSE, Item
from flappy.runs import folder
from flappy.system.text import counted, number

FlockOf = Callable[[Path], Population]  # from a run's checkpoint


_COURSES, _MOST_CHAMPIONS = 3, 10


def run_part(
    run: StoredRun, size: float, episodes: int | None, flock_of: FlockOf, progress: Progress
) -> dict[str, Any]:
    """Its clips take about `size` bytes at most."""
    config, champion = run.config, run.policy
    assert config and isinstance(champion, Population)
    count, steps = (episodes, None) if episodes else (config.test_episodes, config.test_steps)
    kind = "tensor" if config.engine == "tensor" else "auto"
    engine = make_engine(config.game, champion, kind, "cpu", episodes=count)
    test = evaluation.evaluate(engine, champion, count, config.max_steps, 0, progress, steps)
    replay = Replay(engine, champion, Courses.test(1), config.max_steps)

    worst, checkpoint = test.worst_seed(), folder.find_champion(str(run.path))
    seeds = list(dict.fromkeys([*range(min(_COURSES, len(test.courses))), worst]))
    items = [
        Item(OTHER_COURSE if seed else FIRST_COURSE, champion, seed, _label(test, seed, worst))
        for seed in (seeds[:1] if isinstance(config.game, FunctionGame) else seeds)
    ]
    past = []
    if len(run.history["generation"]):  # or else it is a checkpoint by itself
        with _doing_without("flock"):
            items.append(Item(FLOCK, flock_of(checkpoint), 0, {"label": "The flock"}))
        with _doing_without("earlier champions"):
            past = past_champions.spread_out(checkpoint, _MOST_CHAMPIONS)
    for generation, genome in past[:-1]:
        items.append(Item(EARLIER_CHAMPION, config.players(genome), 0, {"generation": generation}))
    made = programme.record(items, replay, size, progress)

    paths, command = list(local_paths(run.settings)), command_for(_as_it_went(run, config))
    settings = (f"{key}={as_written(value)}" for key, value in flatten(run.settings).items())
    return {
        "name": run.name,
        "result": _result(run, config, test),
        "command": command,
        "namesFiles": bool(paths or re.search("--config-dir|--game-module", command or "")),
        "settings": without_folders("\n".join(settings), paths),
        "stepSeconds": float(config.game.step_seconds),
        "games": [clip for clip in made if "label" in clip],
        "earlier": [clip for clip in made if "generation" in clip],
        "championSince": [generation for generation, _ in past[-1:]],  # it plays the first game
        "chart": charts.of_a_run(run, wording.score_name(config.game)),
    }


@contextmanager
def _doing_without(what: str) -> Iterator[None]:
    try:
        yield
    except BadInput as reason:
        notify(f"the page has no {what}: {reason}")


def _label(test: Evaluation, seed: int, worst: int) -> dict[str, str]:
    score = f"{wording.score_name(test.game)} {number(test.outcome.score[0, seed].item())}"
    return {"label": f"Course {seed}{', the worst' if seed == worst else ''}: {score}"}


def _result(run: StoredRun, config: Config, test: Evaluation) -> str:
    assert isinstance(run.policy, Population)
    genome, network = run.policy.genomes[0], config.network
    weights = counted(network.parameters(genome), "weight")
    sentence = f"The champion is a {network.architecture(genome)} network with {weights}"
    if len(generations := run.history["generation"]):
        sentence += f", from {counted(int(generations[-1]), 'generation')} of {config.algo.name}"
    if run.seconds is not None:
        sentence += f" in {number(round(run.seconds, 1))} s"
    sentence += f": {results.headline(test)}."
    if run.held_out is None:
        return sentence
    return f"{sentence} It imitates a player, and matches {run.held_out:.1%} of held-out decisions."


def _as_it_went(run: StoredRun, config: Config) -> Config:
    """A run that the clock or a person stopped repeats only with that number of generations."""
    if run.stop in (None, "time", "interrupted") and len(run.history["generation"]):
        return replace(config, generations=int(run.history["generation"][-1]), max_seconds=None)
    return config
