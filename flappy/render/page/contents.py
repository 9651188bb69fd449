"""All that a page holds, as plain data."""

import itertools
import os
from collections.abc import Sequence
from typing import Any

from flappy.analysis import comparison
from flappy.analysis.comparison import Table, TestSet
from flappy.analysis.evaluation import Progress
from flappy.analysis.studies import Group, StoredRun, Study, find_runs, studies
from flappy.config.sharing import last_names, local_paths, without_folders
from flappy.errors import BadInput, notify
from flappy.networks import Matches, Opponent
from flappy.render.page import charts
from flappy.render.page.run_part import FlockOf, run_part
from flappy.runs import folder
from flappy.system.text import counted, harmless

_CLIP_BYTES = 8_000_000  # in all
_MOST_WATCHED, _MOST_RIVALS = 4, 3  # runs


def contents(
    places: Sequence[str], episodes: int | None, flock_of: FlockOf, progress: Progress
) -> dict[str, Any]:
    """For these runs, or folders of runs; with none, for the newest run."""
    runs, unplayable = find_runs(places or [str(folder.find_champion(None).parent)], "report")
    if not any(run.config for run in runs):
        raise BadInput(f"no run to report: {next(iter(unplayable.values()))}")
    for path, reason in unplayable.items():
        notify(f"the page has no game or test of {path}: {reason}")
    found = [_shareable(study) for study in studies(_renamed(runs), group=True, labels={})]

    tables = [_table(study, episodes, progress) if len(runs) > 1 else None for study in found]
    leaders = _leaders(found, tables)[:_MOST_WATCHED]
    size = _CLIP_BYTES / len(leaders)
    games = ", ".join(dict.fromkeys(study.game for study in found))
    return {
        "title": f"{games}: {leaders[0][1].name if len(runs) == 1 else counted(len(runs), 'run')}",
        "runs": [
            {
                "label": label,
                **run_part(run, size, episodes, flock_of, progress, _rivals(run, found)),
            }
            for label, run in leaders
        ],
        "notes": [
            f"{run.name} has only its curve, since its champion couldn't be played."
            for _, runs in itertools.chain(*(study.groups for study in found))
            for run in runs
            if not run.config
        ],
        "studies": list(map(charts.of_a_study, found, tables)) if len(runs) > 1 else [],
    }


def _table(study: Study, episodes: int | None, progress: Progress) -> Table | None:
    if not (configs := [run.config for _, runs in study.groups for run in runs if run.config]):
        return None
    count = episodes or max(2, min(config.test_episodes for config in configs))
    return comparison.compare([study], [], TestSet(count, None, 0), progress)[0]


def _leaders(found: list[Study], tables: list[Table | None]) -> list[tuple[str, StoredRun]]:
    """Each group's best run, with a label: first those of every table's top row, and so on."""
    ranked = []
    for study, table in zip(found, tables, strict=True):
        order = {row.name: rank for rank, row in enumerate(table.rows if table else ())}
        for group in study.groups:
            if run := _best(group):
                label = f"{study.title}, {group.name}: seed {run.settings['seed']}, in {run.name}"
                ranked.append((order.get(group.name, 0), label, run))
    return [(label, run) for _, label, run in sorted(ranked, key=lambda entry: entry[0])]


def _rivals(run: StoredRun, found: list[Study]) -> list[Opponent]:
    """In a game of two, a few of the other runs that play by the same rules."""
    studied = ([other for group in study.groups for other in group.runs] for study in found)
    runs = next(runs for runs in studied if any(other is run for other in runs))
    return [
        Opponent(other.name, other.policy.network, other.policy.genomes[0])
        for other in runs
        if other is not run and isinstance(other.policy, Matches)
    ][:_MOST_RIVALS]


def _best(group: Group) -> StoredRun | None:
    """By validation, so that the test which the page reports has had no say in the choice."""
    playable = (run for run in group.runs if run.config)
    return max(playable, key=lambda run: run.history["champion_score"][-1:].tolist(), default=None)


def _renamed(runs: list[StoredRun]) -> list[StoredRun]:
    paths = [os.path.abspath(run.path) for run in runs]
    names = last_names(paths)
    return [run._replace(name=harmless(names[path])) for run, path in zip(runs, paths, strict=True)]


def _shareable(study: Study) -> Study:
    """Its names with no local folder. A group alone would be named after one."""
    paths = [p for _, runs in study.groups for run in runs for p in local_paths(run.settings)]
    groups = [Group(without_folders(name, paths), runs) for name, runs in study.groups]
    if len(groups) == 1:
        runs = groups[0].runs
        groups = [Group(counted(len(runs), "seed") if len(runs) > 1 else runs[0].name, runs)]
    rules = {key: without_folders(str(value), paths) for key, value in study.rules.items()}
    return Study(study.game, rules, groups)
