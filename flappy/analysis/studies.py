"""Stored runs, sorted into games and into groups. None of this needs a user's code."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import FiniteFloat

from flappy.config.schema import RESUMABLE, Config, observation_keys
from flappy.config.sections import AnyGame
from flappy.engines import PythonGame
from flappy.errors import BadInput, blaming, notify
from flappy.games import Game, wording
from flappy.interop import neurosnake, opening
from flappy.networks import Policy
from flappy.parsing.checked import Share, parse
from flappy.parsing.plain import as_written, dump, flatten
from flappy.plugins.labels import plain_name
from flappy.runs import folder, history, pt_files
from flappy.runs.listing import CHAMPION, LAST
from flappy.runs.report import Seconds

_SIGNS_OF_A_RUN = (CHAMPION, LAST, history.FILE, folder.SUMMARY, neurosnake.BRAIN)
_NOT_RULES = ("name", "default_max_steps", "step_seconds", "masks", "endless", "info")
_BUDGETS = {"generations", "max_seconds", "max_live_steps", "target_score", "until_proved"}
_NOT_A_RECIPE = {"seed", "name", *RESUMABLE} - _BUDGETS


class StoredRun(NamedTuple):
    name: str
    path: Path
    settings: dict[str, Any]  # its config, as plain data
    game: Game | None  # None if it is a user's own, whose code is not here
    history: dict[str, np.ndarray]
    config: Config | None = None  # with the next, None if its champion can't be played
    policy: Policy | None = None
    seconds: float | None = None
    held_out: float | None = None  # for imitation, the share of unseen decisions that it matches
    stop: str | None = None  # why it ended; None if it may still be training
    archive: Mapping[str, float] = {}  # its figures, if it has one; with test_ if it was tested

    @property
    def solved(self) -> bool:
        return self.stop in ("solved", "proved")


class Group(NamedTuple):
    name: str
    runs: list[StoredRun]


class Study(NamedTuple):
    """Runs on one game with the same rules."""

    game: str
    rules: dict[str, Any]  # those in which it differs from other studies of that name
    groups: list[Group]

    @property
    def title(self) -> str:
        return self.game + (f" with {self.rule_words}" if self.rules else "")

    @property
    def rule_words(self) -> str:
        return " ".join(f"game.{key}={value}" for key, value in self.rules.items())

    @property
    def score_name(self) -> str:
        game = self.groups[0].runs[0].game
        return wording.score_name(game) if game else "score"


def find_runs(
    places: Sequence[str], verb: str = "compare"
) -> tuple[list[StoredRun], dict[str, str]]:
    """The runs in these folders, or in outputs/; and by path, why each of some can't be played."""

    runs, unplayable = [], {}
    for path in {path.resolve(): path for path in _paths(places)}.values():
        try:
            config, champion, checkpoint = opening.open_champion(str(path))
            if isinstance(config.game, PythonGame):  # whose champion opens without its code
                config.game.episode()
            runs.append(
                _stored(path, checkpoint, dump(config))._replace(config=config, policy=champion)
            )
        except (BadInput, OSError) as reason:
            unplayable[str(path)] = str(reason)
            with suppress(BadInput, OSError, LookupError, TypeError):  # its curve may be readable
                checkpoint = folder.find_champion(str(path))
                run = _stored(path, checkpoint, pt_files.load(checkpoint)["config"])
                json.dumps([_rules(run), _recipe(run)], sort_keys=True)  # as grouping will
                if len(run.history["generation"]):
                    runs.append(run)
    if not runs:
        why = next(iter(unplayable.values()), f"none in {', '.join(places) or 'outputs/'}")
        raise BadInput(f"no run to {verb}: {why}")
    return runs, unplayable


def _paths(places: Sequence[str]) -> Iterator[Path]:
    if not places:
        yield from _runs_in(folder.OUTPUTS)
    for path in map(folder.find, places):
        if not path.exists():
            raise BadInput(f"{path}: no such run")
        yield from _runs_in(path) or [path]


def _runs_in(path: Path) -> list[Path]:
    return sorted({sign.parent for name in _SIGNS_OF_A_RUN for sign in path.rglob(name)})


def _stored(path: Path, checkpoint: Path, settings: dict[str, Any]) -> StoredRun:
    name = str(path.relative_to(folder.OUTPUTS) if folder.OUTPUTS in path.parents else path)
    game, _ = None, settings["game"]["name"]
    with suppress(BadInput):
        game = parse(AnyGame, settings["game"])
    if checkpoint.name not in (CHAMPION, LAST):  # the files beside it may be another's
        return StoredRun(name, path, settings, game, history.read(checkpoint))
    run = StoredRun(name, path, settings, game, history.read(checkpoint.parent))
    if "coverage" in run.history and settings.get("archive", {}).get("measures"):
        run = run._replace(archive={key: run.history[key][-1] for key in ("coverage", "qd_score")})
    if not (summary := checkpoint.with_name(folder.SUMMARY)).exists():  # it may still be training
        return run
    with blaming(summary):
        try:
            content = json.loads(summary.read_bytes())
            seconds, stop = parse(Seconds, content["seconds"], "seconds"), content["stop"]
            held_out = parse(Share | None, dict(content.get("imitation", {})).get("held_out"))
            tested = parse(dict[str, FiniteFloat], content.get("archive", {}), "archive")
        except (ValueError, KeyError, TypeError, RecursionError):
            raise BadInput("it is damaged") from None
    return run._replace(
        seconds=seconds, held_out=held_out, stop=str(stop), archive={**run.archive, **tested}
    )


def studies(runs: Sequence[StoredRun], group: bool, labels: Mapping[str, str]) -> list[Study]:
    """With `group`, runs that differ only in their seed are joined.

    `labels` gives new names, each for a group's present name or for a folder that holds its runs.
    """

    by_rules, found, used = _grouped(runs, _rules), [], set()

    def labelled(group: Group) -> Group:
        for old in labels:
            place = folder.find(old).resolve()
            if old == group.name or all(r.path.resolve().is_relative_to(place) for r in group.runs):
                used.add(old)
                return group._replace(name=labels[old])
        return group

    for same in by_rules:
        game = str(same[0].settings["game"]["name"])
        namesakes = [
            _rules(rest[0]) for rest in by_rules if rest[0].settings["game"]["name"] == game
        ]
        groups = _groups(same) if group else [Group(run.name, [run]) for run in same]
        found.append(
            Study(game, _distinctive(_rules(same[0]), namesakes), [*map(labelled, groups)])
        )
    if unused := labels.keys() - used:
        old = min(unused)
        names = ", ".join(repr(group.name) for study in found for group in study.groups)
        raise BadInput(f"the label for {old!r} fits no run or group; their names are {names[:300]}")
    return found


def _rules(run: StoredRun) -> dict[str, Any]:
    others = _NOT_RULES + (observation_keys(run.game) if run.game else ("observation",))
    return {k: v for k, v in dict(run.settings["game"]).items() if k not in others}


def _recipe(run: StoredRun) -> dict[str, Any]:
    return {k: v for k, v in flatten(run.settings).items() if k not in _NOT_A_RECIPE}


def _groups(same_rules: list[StoredRun]) -> list[Group]:
    """Runs that differ only in their seed, named by what sets them apart from the others."""

    groups = _grouped(same_rules, _recipe)
    recipes, named = [_recipe(runs[0]) for runs in groups], []
    plain = [{key: plain_name(value) for key, value in recipe.items()} for recipe in recipes]
    if all(plain.count(recipe) == 1 for recipe in plain):  # then the digests needn't be shown
        recipes = plain
    for runs, recipe in zip(groups, recipes, strict=True):
        common = os.path.commonpath([os.path.abspath(run.name) for run in runs])
        words = " ".join(_telling_words(recipe, recipes))
        named.append(Group(words or Path(common).name or common, _one_for_each_seed(runs)))
    return named


def _one_for_each_seed(runs: list[StoredRun]) -> list[StoredRun]:
    """A seed that was run twice, or copied, gave the same run, and is no further evidence.

    Of those, the one that got furthest stands for it.
    """

    kept = []
    for same in _grouped(runs, lambda run: run.settings.get("seed")):
        kept.append(max(same, key=lambda run: (bool(run.config), len(run.history["generation"]))))
        if len(same) > 1:
            names = " and ".join(run.name for run in same)
            notify(f"{names} have the same settings and seed, so only {kept[-1].name} counts")
    return kept


def _telling_words(recipe: dict[str, Any], recipes: list[dict[str, Any]]) -> list[str]:
    """The overrides that set a recipe apart. `algo=` or `model=` stands for all its values."""

    choices = {"algo.name": "algo", "model.kind": "model"}
    alike = [other for other in recipes if all(other.get(k) == recipe.get(k) for k in choices)]
    chosen = {choices[k]: v for k, v in _distinctive(recipe, recipes).items() if k in choices}
    if chosen.get("model") == "own":
        chosen["model"] = recipe.get("model.code")
    told = chosen | {k.removesuffix(".code"): v for k, v in _distinctive(recipe, alike).items()}
    return [f"{key}={as_written(value)}" for key, value in told.items()]


def _distinctive(values: dict[str, Any], others: list[dict[str, Any]]) -> dict[str, Any]:
    return {k: v for k, v in values.items() if any(other.get(k) != v for other in others)}


def _grouped(runs: Sequence[StoredRun], identity: Callable) -> list[list[StoredRun]]:
    groups = defaultdict(list)
    for run in runs:
        groups[json.dumps(identity(run), sort_keys=True)].append(run)
    return list(groups.values())
