"""`flappy compare`"""

import dataclasses
import json
import sys
from argparse import Namespace

from flappy.analysis import comparison
from flappy.analysis.comparison import Table, TestSet
from flappy.analysis.studies import find_runs, studies
from flappy.cli.shell import announcing_compilation
from flappy.errors import BadInput
from flappy.render import rankings
from flappy.render.progress import showing_progress
from flappy.runs import folder
from flappy.system import files
from flappy.system.text import say


def main(given: Namespace) -> None:
    plot, csv = (None if path is None else folder.expand(path) for path in (given.plot, given.csv))
    if plot:
        from flappy.render import curves, figures  # matplotlib takes a while

        figures.check_destination(plot, curves.MARK)
    elif given.x or given.y or given.title is not None:
        raise BadInput("--x, --y and --title are for a --plot")
    if csv:
        header = ",".join(rankings.CSV_COLUMNS[:4])
        files.check_destination(csv, ".csv", mark=header, kind="a comparison")

    runs, unplayable = find_runs(given.runs)
    if not (plot or any(run.config for run in runs)):
        raise BadInput(f"no run to compare: {next(iter(unplayable.values()))}")
    found, drawn = studies(runs, given.group, dict(given.label)), {str(run.path) for run in runs}
    for path, reason in unplayable.items():
        fate = "Plotted but didn't test" if plot and path in drawn else "Passed over"
        say(f"{fate} {path}: {reason}", sys.stderr)
    tests = TestSet(given.episodes, given.max_steps, given.seed or 0)
    with announcing_compilation(quiet=given.json), showing_progress() as progress:
        tables = comparison.compare(found, given.pilot, tests, progress)

    if csv:
        files.write(csv, rankings.as_csv(tables))
    if plot:
        rows = ([row for t in tables if t.study is study for row in t.rows] for study in found)
        levels = [{row.name: row.score for row in own if row.parameters is None} for own in rows]
        figure = curves.plot(
            found, given.x or "generations", given.y or "champion", given.title, levels
        )
        figures.save(figure, plot, curves.MARK)
    if given.json:
        skipped = [{"run": path, "reason": reason} for path, reason in unplayable.items()]
        print(json.dumps({"tables": [_plain(t, given.group) for t in tables], "skipped": skipped}))
        return
    if tables:
        rankings.show(tables, given.group, sys.stdout)
    if plot:
        say(f"Wrote {given.plot}")


def _plain(table: Table, grouped: bool) -> dict:
    plain = {"game": table.study.game, "rules": table.study.rules, "max_steps": table.max_steps}
    plain["rows"] = list(map(dataclasses.asdict, table.rows))
    if table.leads:
        plain["leads"] = table.leads
    if grouped and table.contrast:
        names = [row.name for row in table.contrast.rows]
        plain["difference"] = {"between": names, **table.contrast.score._asdict()}
    return plain
