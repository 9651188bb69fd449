"""Ranking runs and pilots on the same test courses."""

import json
import os
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from flappy.analysis.evaluation import Progress, evaluate
from flappy.checks.plain import dump, flatten
from flappy.config.schema import RESUMABLE, Config, observation_keys
from flappy.engines import make_engine
from flappy.games import Game, wording
from flappy.games.interfaces import pilots as offered_pilots
from flappy.models import Pilot, Policy, Population

_NOT_RULES = ("name", "default_max_steps", "step_seconds")
_NOT_A_RECIPE = {"seed", "name", *RESUMABLE} - {
    "generations",
    "max_seconds",
    "max_live_steps",
    "target_score",
    "until_proved",
}


class TestSet(NamedTuple):
    episodes: int
    max_steps: int | None  # None: the longest of a table's runs
    seed: int


class Competitor(NamedTuple):
    name: str
    config: Config
    policy: Policy
    curve: np.ndarray  # [generations, 3]: the generation, the mean score and the champion's
    seconds: float | None = None
    solved: bool = False


@dataclass(frozen=True)
class Row:
    """One line of a table. For a group of runs it has means, and an interval over the runs."""

    name: str
    architecture: str
    parameters: int | None
    score: float
    interval: float | None  # 95%, to either side
    survival: float | None  # None where it means nothing
    generations: float | None
    seconds: float | None
    first_score: float | None  # the population's mean in training
    last_score: float | None
    imitation: bool  # those two are then shares of the decisions matched
    runs: int
    solved: int
    generations_to_solve: float | None  # the median of those that did


class Table(NamedTuple):
    game: str
    rules: dict[str, Any]  # those in which it differs from other tables of its name
    max_steps: int
    rows: list[Row]
    members: list[list[Competitor]]  # by row

    @property
    def score_name(self) -> str:
        return wording.score_name(self.members[0][0].config.game)


def compare(
    competitors: Sequence[Competitor],
    pilots: Sequence[str],
    tests: TestSet,
    group: bool,
    progress: Progress,
) -> list[Table]:
    by_rules = _grouped(competitors, lambda competitor: _rules(competitor.config.game))
    tables = []
    for same_rules in by_rules:
        config = same_rules[0].config
        namesakes = [
            _rules(other[0].config.game)
            for other in by_rules
            if other[0].config.game.name == config.game.name
        ]
        max_steps = tests.max_steps or max(competitor.config.max_steps for competitor in same_rules)
        groups = _groups(same_rules) if group else [(one.name, [one]) for one in same_rules]
        for name in (name for name in dict.fromkeys(pilots) if name in offered_pilots(config.game)):
            groups.append((name, [Competitor(name, config, Pilot(name), np.zeros((0, 3)))]))
        played = [(_row(name, runs, tests, max_steps, progress), runs) for name, runs in groups]
        rows, members = zip(
            *sorted(played, key=lambda pair: (-pair[0].score, -(pair[0].survival or 0))),
            strict=True,
        )
        rules = _distinctive(_rules(config.game), namesakes)
        tables.append(Table(config.game.name, rules, max_steps, list(rows), list(members)))
    return tables


def interval(values: Sequence[float] | np.ndarray) -> float | None:
    """Half the width of a 95% Student's t interval for the mean."""
    from scipy import stats  # slow to import

    freedom = len(values) - 1
    return float(stats.t.ppf(0.975, freedom) * stats.sem(values)) if freedom else None


def _row(
    name: str, runs: list[Competitor], tests: TestSet, max_steps: int, progress: Progress
) -> Row:
    outcomes = []
    for _, config, policy, *_ in runs:
        own = config.engine == "tensor" and not isinstance(policy, Pilot)  # as it was tested
        engine = make_engine(
            config.game, policy, "tensor" if own else "auto", episodes=tests.episodes
        )
        result = evaluate(engine, policy, tests.episodes, max_steps, tests.seed, progress)
        outcomes.append(result.outcome)
    scores = np.stack([outcome.score[0].double().numpy() for outcome in outcomes])
    curves = [competitor.curve for competitor in runs if len(competitor.curve)]
    to_solve = [
        competitor.curve[-1, 0]
        for competitor in runs
        if competitor.solved and len(competitor.curve)
    ]
    survival = np.mean([outcome.survived.numpy() for outcome in outcomes])
    players = [run.policy for run in runs if isinstance(run.policy, Population)]
    # Grown networks differ from run to run, so the middle one by size stands for them all.
    shapes = [(p.network.parameters(g := p.genomes[0]), p.network.architecture(g)) for p in players]
    parameters, architecture = sorted(shapes)[len(shapes) // 2] if shapes else (None, "pilot")
    return Row(
        name,
        architecture=architecture,
        parameters=parameters,
        score=float(scores.mean()),
        interval=interval(scores.mean(1) if len(runs) > 1 else scores[0]),
        survival=float(survival) if wording.has_survival(runs[0].config.game) else None,
        generations=_mean(curve[-1, 0] for curve in curves),
        seconds=_mean(competitor.seconds for competitor in runs if competitor.seconds is not None),
        first_score=_mean(curve[0, 1] for curve in curves),
        last_score=_mean(curve[-1, 1] for curve in curves),
        imitation=bool(players) and bool(runs[0].config.data),
        runs=len(runs),
        solved=sum(competitor.solved for competitor in runs),
        generations_to_solve=float(statistics.median(to_solve)) if to_solve else None,
    )


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return float(np.mean(listed)) if listed else None


def _rules(game: Game) -> dict[str, Any]:
    return {k: v for k, v in dump(game).items() if k not in _NOT_RULES + observation_keys(game)}


def _recipe(competitor: Competitor) -> dict[str, Any]:
    return {k: v for k, v in flatten(dump(competitor.config)).items() if k not in _NOT_A_RECIPE}


def _groups(same_rules: list[Competitor]) -> list[tuple[str, list[Competitor]]]:
    """Runs that differ only in their seed, named by what sets them apart from the others."""
    groups = _grouped(same_rules, _recipe)
    recipes, named = [_recipe(runs[0]) for runs in groups], []
    for runs, recipe in zip(groups, recipes, strict=True):
        words = _telling_words(recipe, recipes)
        common = os.path.commonpath([os.path.abspath(competitor.name) for competitor in runs])
        named.append((" ".join(words) or Path(common).name or common, runs))
    return named


def _telling_words(recipe: dict[str, Any], recipes: list[dict[str, Any]]) -> list[str]:
    """The overrides that set a recipe apart. `algo=` or `model=` stands for all its values."""
    choices = {"algo.name": "algo", "model.kind": "model"}
    alike = [other for other in recipes if all(other[key] == recipe[key] for key in choices)]
    chosen = {choices[k]: v for k, v in _distinctive(recipe, recipes).items() if k in choices}
    return [f"{key}={value}" for key, value in (chosen | _distinctive(recipe, alike)).items()]


def _distinctive(values: dict[str, Any], others: list[dict[str, Any]]) -> dict[str, Any]:
    return {k: v for k, v in values.items() if any(other.get(k) != v for other in others)}


def _grouped(competitors: Sequence[Competitor], identity: Any) -> list[list[Competitor]]:
    groups = defaultdict(list)
    for competitor in competitors:
        groups[json.dumps(identity(competitor), sort_keys=True)].append(competitor)
    return list(groups.values())
