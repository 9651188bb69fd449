"""Ranking runs and pilots on the same test courses."""

import itertools
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from flappy.analysis.evaluation import Progress, evaluate
from flappy.analysis.round_robin import round_robin
from flappy.analysis.significance import Difference, difference, interval
from flappy.analysis.studies import Group, StoredRun, Study
from flappy.engines import make_engine
from flappy.errors import BadInput
from flappy.games import Game, Outcome, wording
from flappy.games.interfaces import pilots as offered_pilots
from flappy.games.sides import sides
from flappy.interop.opening import check_same_game
from flappy.networks import Opponent, Pilot, Policy, Population

_OF_AN_ARCHIVE = ("coverage", "qd_score", "test_coverage", "test_qd_score")


class TestSet(NamedTuple):
    episodes: int
    max_steps: int | None  # None: the longest of a table's runs
    seed: int


@dataclass(frozen=True)
class Row:
    """One line of a table. For a group of runs it has means, and an interval over the runs."""

    name: str
    architecture: str
    parameters: int | None
    score: float
    interval: float | None  # 95%, to either side
    survival: float | None  # None where it means nothing
    generations: float | None = None
    seconds: float | None = None
    first_score: float | None = None  # the population's mean in training
    last_score: float | None = None
    imitation: bool = False  # those two are then shares of the decisions matched
    runs: int = 1
    solved: int = 0
    generations_to_solve: float | None = None  # the median of those that did
    live_steps: float | None = None  # used in training
    rating: float | None = None  # in a game of two, where the score is its lead over all the others
    rating_interval: float | None = None
    coverage: float | None = None  # of its archive, in training; and on its own test courses
    qd_score: float | None = None
    test_coverage: float | None = None
    test_qd_score: float | None = None


class Contrast(NamedTuple):
    """Two groups, the better first, with one run for each seed."""

    rows: tuple[Row, Row]
    seeds: tuple[int, int]
    score: Difference
    live_steps: Difference | None  # if every run went on until it had solved the game
    qd_score: Difference | None  # if every run has tested an archive


class Table(NamedTuple):
    study: Study
    tests: TestSet
    max_steps: int
    rows: list[Row]
    contrast: Contrast | None
    leads: list[list[float]] | None = None  # in a game of two, each row's over each row
    like_archives: bool = False  # then the rows go by their test QD score


Play = Callable[[Game, Policy, str], Outcome]  # with the name of the engine that tested its run
Played = list[tuple[Row, list[StoredRun], list[Outcome]]]


def compare(
    studies: Sequence[Study], pilots: Sequence[str], tests: TestSet, progress: Progress
) -> list[Table]:
    """A table for each study that has a champion which can be played."""

    games = [run.config.game for s in studies for g in s.groups for run in g.runs if run.config]
    for pilot in pilots:
        if not any(pilot in offered_pilots(game) for game in games):
            raise BadInput(f"unknown pilot {pilot}: none of these runs' games has it")
    tables = (_table(study, pilots, tests, progress) for study in studies)
    return [table for table in tables if table]


def _table(study: Study, pilots: Sequence[str], tests: TestSet, progress: Progress) -> Table | None:
    playable = (Group(name, [run for run in runs if run.config]) for name, runs in study.groups)
    groups = [group for group in playable if group.runs]
    if not (configs := [run.config for _, runs in groups for run in runs if run.config]):
        return None
    max_steps, game = tests.max_steps or max(c.max_steps for c in configs), configs[0].game

    def play(game: Game, policy: Policy, engine: str = "auto") -> Outcome:
        own = make_engine(
            game, policy, "tensor" if engine == "tensor" else "auto", episodes=tests.episodes
        )
        return evaluate(own, policy, tests.episodes, max_steps, tests.seed, progress).outcome

    if sides(game):
        return _tournament(Table(study, tests, max_steps, [], None), groups, play)
    played = []
    for name, runs in groups:  # on the tensor engine if that is what tested it
        outcomes = [
            play(r.config.game, r.policy, r.config.engine) for r in runs if r.config and r.policy
        ]
        played.append((_row(name, runs, outcomes, game), runs, outcomes))
    played.sort(key=lambda entry: _rank(entry[0]))
    rows = [row for row, *_ in played]
    for name in (name for name in dict.fromkeys(pilots) if name in offered_pilots(game)):
        rows.append(Row(name, "pilot", None, *_figures([play(game, Pilot(name))], game)))
    rows.sort(key=_rank)
    if alike := _have_like_archives(run for _, runs in groups for run in runs):
        rows.sort(key=lambda row: -(row.test_qd_score or 0))
    return Table(study, tests, max_steps, rows, _contrast(played), like_archives=alike)


def _tournament(blank: Table, groups: list[Group], play: Play) -> Table:
    """All the runs play each other. A run that is alone plays a random player."""
    runs, players = [run for group in groups for run in group.runs], []
    first = runs[0].config
    assert first
    for run in runs:
        assert run.config and isinstance(run.policy, Population)
        check_same_game(first.game, run.config.game, run.name)
        players.append(Opponent(run.name, run.policy.network, run.policy.genomes[0]))
    players += [Opponent.random(first.network)] if len(runs) == 1 else []
    standings = round_robin(players, lambda matches: play(first.game, matches, first.engine))

    played, ends = [], np.cumsum([0, *(len(group.runs) for group in groups)])
    seats = [slice(*pair) for pair in itertools.pairwise(ends)]
    for (name, own), seat in zip(groups, seats, strict=True):
        outcomes, rated = standings.outcomes[seat], standings.ratings[seat]
        spread = interval(rated) or float(standings.intervals[seat][0])
        row = replace(_row(name, own, outcomes, first.game), rating_interval=spread)
        played.append((replace(row, rating=float(rated.mean())), own, outcomes))
    order = sorted(range(len(played)), key=lambda n: -(played[n][0].rating or 0))
    played, seats = [played[n] for n in order], [seats[n] for n in order]
    leads = [[float(standings.leads[a, b].mean()) for b in seats] for a in seats]
    return blank._replace(rows=[row for row, *_ in played], contrast=_contrast(played), leads=leads)


def _rank(row: Row) -> tuple[float, float]:
    return -row.score, -(row.survival or 0)


def _figures(outcomes: list[Outcome], game: Game) -> tuple[float, float | None, float | None]:
    scores = np.stack([outcome.score[0].double().numpy() for outcome in outcomes])
    survival = float(np.mean([outcome.survived.numpy() for outcome in outcomes]))
    spread = interval(scores.mean(1) if len(scores) > 1 else scores[0])
    return float(scores.mean()), spread, survival if wording.has_survival(game) else None


def _row(name: str, runs: list[StoredRun], outcomes: list[Outcome], game: Game) -> Row:
    known = [run for run in runs if len(run.history["generation"])]
    to_solve = [run.history["generation"][-1] for run in known if run.solved]
    players = [run.policy for run in runs if isinstance(run.policy, Population)]
    # Grown networks differ from run to run, so the middle one by size stands for them all.
    shapes = [(p.network.parameters(g := p.genomes[0]), p.network.architecture(g)) for p in players]
    parameters, architecture = sorted(shapes)[len(shapes) // 2]
    of_archives: dict[str, Any] = {
        key: _mean(run.archive[key] for run in runs if key in run.archive) for key in _OF_AN_ARCHIVE
    }
    return Row(
        name,
        architecture,
        parameters,
        *_figures(outcomes, game),
        generations=_mean(run.history["generation"][-1] for run in known),
        seconds=_mean(run.seconds for run in runs if run.seconds is not None),
        first_score=_mean(run.history["mean"][0] for run in known),
        last_score=_mean(run.history["mean"][-1] for run in known),
        imitation=bool(runs[0].settings["data"]),
        runs=len(runs),
        solved=sum(run.solved for run in runs),
        generations_to_solve=float(statistics.median(to_solve)) if to_solve else None,
        live_steps=_mean(run.history["steps"][-1] for run in known),
        **of_archives,
    )


def _contrast(played: Played) -> Contrast | None:
    if len(played) != 2:
        return None
    a, b = (list(zip(runs, outcomes, strict=True)) for _, runs, outcomes in played)
    scores = ([float(outcome.score.double().mean()) for _, outcome in side] for side in (a, b))
    steps = None
    if all(run.solved and run.history["steps"].any() for run, _ in (*a, *b)):
        steps = difference(*([run.history["steps"][-1] for run, _ in side] for side in (a, b)))
    qd_score = None
    if _have_like_archives(run for run, _ in (*a, *b)):
        qd_score = difference(
            *([run.archive["test_qd_score"] for run, _ in side] for side in (a, b))
        )
    rows = played[0][0], played[1][0]
    return Contrast(rows, (len(a), len(b)), difference(*scores), steps, qd_score)


def _have_like_archives(runs: Iterable[StoredRun]) -> bool:
    """Whether all were tested, with the same cells, ranges and floor."""
    archives = [run.archive for run in runs]
    forms = [{k: v for k, v in one.items() if k not in _OF_AN_ARCHIVE} for one in archives]
    return all("test_qd_score" in one for one in archives) and forms.count(forms[0]) == len(forms)


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return float(np.mean(listed)) if listed else None
