"""What the page holds of one run: its result, its games, and its learning as a film."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from flappy.analysis import evaluation, past_champions
from flappy.analysis.archives import Elites
from flappy.analysis.evaluation import Evaluation, Progress
from flappy.analysis.past_champions import PastChampion
from flappy.analysis.playback import Replay
from flappy.analysis.studies import StoredRun
from flappy.config.schema import Config
from flappy.config.sharing import command_for, local_paths, without_folders
from flappy.engines import make_engine
from flappy.engines.function_game import FunctionGame
from flappy.errors import BadInput, notify
from flappy.games import Courses, wording
from flappy.networks import Opponent, Population
from flappy.parsing.plain import as_written, flatten
from flappy.render import results
from flappy.render.page import archive_map, charts, programme
from flappy.render.page.programme import EARLIER_CHAMPION, FIRST_COURSE, FLOCK, OTHER_COURSE, Item
from flappy.runs import folder
from flappy.system.text import counted, number

FlockOf = Callable[[Path], Population]  # from a run's checkpoint


_COURSES, _MOST_CHAMPIONS = 3, 10


def run_part(
    run: StoredRun,
    size: float,
    episodes: int | None,
    flock_of: FlockOf,
    progress: Progress,
    rivals: Sequence[Opponent] = (),
) -> dict[str, Any]:
    """Its clips take about `size` bytes at most. In a game of two, it also meets the `rivals`."""
    assert run.config and isinstance(run.policy, Population)
    paths, config = list(local_paths(run.settings)), run.config
    if config.rival:  # whose name is shown
        config = replace(config, against=without_folders(str(config.against), paths))
    champion = config.tested(run.policy.genomes)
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
    flock, past, elites = None, [], None
    if len(run.history["generation"]):  # or else it is a checkpoint by itself
        with _doing_without("flock"):
            flock = flock_of(checkpoint)
        if config.archive.measures:
            with _doing_without("archive"):
                elites = replace(Elites.beside(checkpoint), config=config)
        with _doing_without("earlier champions"):
            past = past_champions.spread_out(checkpoint, _MOST_CHAMPIONS)
    shown = champion
    if config.is_self_play:  # then the flock and the earlier champions meet the last one
        shown = champion.against(Opponent("the last champion", config.network, champion.genomes[0]))
        items = [
            *_own_matches(champion, past),
            items[seeds.index(worst)]._replace(kind=OTHER_COURSE),
        ]
    items += [_match(champion, rival) for rival in rivals]
    if flock:
        items.append(Item(FLOCK, replace(shown, genomes=flock.genomes), 0, {"label": "The flock"}))
    for generation, genome in past[:-1]:
        player = replace(shown, genomes=genome[None])
        items.append(Item(EARLIER_CHAMPION, player, 0, {"generation": generation}))
    items += archive_map.items(elites) if elites else []
    made = programme.record(items, replay, size, progress)

    command = command_for(_as_it_went(run, run.config))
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
        "archive": elites
        and archive_map.plain(elites, [c for c in made if "elite" in c], run.archive),
        "championSince": [generation for generation, _ in past[-1:]],  # it plays the first game
        "chart": charts.of_a_run(run, wording.score_name(config.game)),
    }


def _own_matches(champion: Population, past: list[PastChampion]) -> Iterator[Item]:
    yield Item(FIRST_COURSE, champion.against(None), 0, {"label": "Against itself"})
    for generation, genome in past[len(past) // 2 : -1 : 2]:
        yield _match(champion, Opponent(f"generation {generation:,}", champion.network, genome))


def _match(champion: Population, other: Opponent) -> Item:
    return Item(OTHER_COURSE, champion.against(other), 0, {"label": f"Against {other.name}"})


@contextmanager
def _doing_without(what: str) -> Iterator[None]:
    try:
        yield
    except BadInput as reason:
        notify(f"the page has no {what}: {reason}")


def _label(test: Evaluation, seed: int, worst: int) -> dict[str, str]:
    score = f"{wording.score_name(test.game)} {number(test.outcome.score[0, seed].item())}"
    against = f" against {test.opponent}" if test.opponent else ""
    return {"label": f"Course {seed}{against}{', the worst' if seed == worst else ''}: {score}"}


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
