"""What the page holds of one run: its result, its games, and its learning as a film."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from flappy.analysis import evaluation, past_champions
from flappy.analysis.evaluation import Evaluation, Progress
from flappy.analysis.playback import Replay
from flappy.analysis.studies import StoredRun
from flappy.config.schema import Config
from flappy.config.sharing import command_for, local_paths, without_folders
from flappy.engines import PythonGame, make_engine
from flappy.engines.function_game import FunctionGame
from flappy.errors import BadInput, Unsupported, notify
from flappy.games import Courses, wording
from flappy.games.interfaces import Drawable
from flappy.networks import Population
from flappy.parsing.plain import as_written, flatten
from flappy.render import results
from flappy.render.layout import FlockLayout
from flappy.render.page import charts, clips
from flappy.render.page.clips import Limit
from flappy.runs import folder
from flappy.system.text import counted, number

FlockOf = Callable[[Path], Population]  # from a run's checkpoint


class Frames(NamedTuple):
    """The most that a clip has before it is shortened."""

    first_course: int
    other_course: int
    film: int  # an earlier champion's game, or the flock's


_FOR_SHAPES, _FOR_PHOTOS = Frames(20_000, 1000, 250), Frames(1600, 250, 80)
_COURSES, _MOST_CHAMPIONS, _MOST_IN_A_FLOCK = 3, 10, 100
_FILM_FRAME_SECONDS = 0.04
_SHARES = {"flock": 2, "champion": 0.5, "course": 1.5, "first": 8}  # of the run's bytes


class _Planned(NamedTuple):
    kind: str  # a key of _SHARES
    player: Population
    seed: int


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

    checkpoint, past, flock = folder.find_champion(str(run.path)), [], None
    pictured, worst = _can_be_drawn(replay), test.worst_seed()
    with suppress(BadInput):  # a checkpoint that is not in its run's folder
        past = past_champions.spread_out(checkpoint, _MOST_CHAMPIONS)
        flock = flock_of(checkpoint)[:_MOST_IN_A_FLOCK] if pictured else None
    seeds = list(dict.fromkeys([*range(min(_COURSES, len(test.courses))), worst]))
    if isinstance(config.game, FunctionGame):
        seeds = [0]
    # The first course comes last, to get the bytes that the others leave.
    plan = [_Planned("champion", config.players(earlier.genome), 0) for earlier in past[:-1]]
    plan += [_Planned("flock", flock, 0)] if flock else []
    plan += [_Planned("course" if seed else "first", champion, seed) for seed in seeds[::-1]]
    made = _recorded(plan, replay, size, pictured, progress)

    games = [{"label": _label(test, seed, seed == worst), **made.pop()} for seed in seeds]
    if flock:
        games.append({"label": f"The flock of {len(flock):,}", **made.pop()})
    paths = list(local_paths(run.settings))
    settings = (f"{key}={as_written(value)}" for key, value in flatten(run.settings).items())
    return {
        "name": run.name,
        "game": config.game.name,
        "result": _result(run, config, test),
        "command": command_for(_as_it_went(run, config)),
        "settings": without_folders("\n".join(settings), paths),
        "stepSeconds": float(config.game.step_seconds),
        "noPicture": "" if pictured else _why_no_picture(config),
        "games": games,
        "generations": [earlier.generation for earlier in past],
        "earlier": made,  # the last of those generations has the first game
        "chart": charts.of_a_run(run, wording.score_name(config.game)),
    }


def _can_be_drawn(replay: Replay) -> bool:
    if not isinstance(replay.game, Drawable):
        return False
    try:
        FlockLayout(replay.game).scene(next(replace(replay, max_steps=1).moments()).state)
    except Unsupported as reason:
        notify(f"the page has no picture, since {reason}")
        return False
    return True


def _why_no_picture(config: Config) -> str:
    if isinstance(config.game, FunctionGame):
        return "A Function plays its own game, which `flappy replay` runs. These are the weights."
    return "This game has no picture, so here is the network alone."


def _recorded(
    plan: list[_Planned], like: Replay, size: float, pictured: bool, progress: Progress
) -> list[dict[str, Any]]:
    game, made = like.game, list[dict[str, Any]]()
    if isinstance(game, FunctionGame):
        return [clips.still(game, planned.player) for planned in plan]
    frames = _FOR_PHOTOS if isinstance(game, PythonGame) and pictured else _FOR_SHAPES
    every = max(1, round(_FILM_FRAME_SECONDS / game.step_seconds))
    for done, (kind, player, seed) in enumerate(plan):
        progress(f"recording game {done + 1} of {len(plan)}")
        share = size * _SHARES[kind] / sum(_SHARES[planned.kind] for planned in plan[done:])
        limit = Limit(frames.film, share, every)
        if kind in ("first", "course"):
            limit = Limit(frames.other_course if seed else frames.first_course, share)
        replay = replace(like, policy=player, course=Courses.test(1, seed))
        made.append(clips.clip(replay, limit, pictured))
        size -= len(made[-1]["frames"]) * 3 / 4
    return made


def _label(test: Evaluation, seed: int, is_the_worst: bool) -> str:
    score = f"{wording.score_name(test.game)} {number(test.outcome.score[0, seed].item())}"
    return f"Course {seed}{', the worst' if is_the_worst else ''}: {score}"


def _result(run: StoredRun, config: Config, test: Evaluation) -> str:
    assert isinstance(run.policy, Population)
    genome, network = run.policy.genomes[0], config.network
    weights = counted(network.parameters(genome), "weight")
    sentence = f"The champion is a {network.architecture(genome)} network with {weights}"
    if len(generations := run.history["generation"]):
        sentence += f", from {counted(int(generations[-1]), 'generation')} of {config.algo.name}"
    if run.seconds is not None:
        sentence += f" in {number(round(run.seconds, 1))} s"
    return f"{sentence}: {results.headline(test)}."


def _as_it_went(run: StoredRun, config: Config) -> Config:
    """A run that the clock or a person stopped repeats only with that number of generations."""
    if run.stop in (None, "time", "interrupted") and len(run.history["generation"]):
        return replace(config, generations=int(run.history["generation"][-1]), max_seconds=None)
    return config
