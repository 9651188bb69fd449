"""A comparison as tables for the terminal and for a spreadsheet."""

import csv
import dataclasses
import io
import sys
from collections.abc import Sequence

from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from flappy.analysis.comparison import Row, Table, TestSet
from flappy.system.text import counted, harmless, number, percent, say

CSV_COLUMNS = ["game", "rules", "max_steps", *(field.name for field in dataclasses.fields(Row))]


def title(table: Table) -> str:
    return table.game + (f" with {_rules(table)}" if table.rules else "")


def show(tables: Sequence[Table], tests: TestSet, grouped: bool) -> None:
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    for table in tables:
        courses = f"{counted(tests.episodes, 'test course')} from seed {tests.seed}"
        limit = f", up to {counted(table.max_steps, 'step')}" * (table.max_steps < 10**9)
        say(f"{title(table)}: {courses}{limit}")
        cells = [_cells(row, table.score_name, grouped) for row in table.rows]
        grid = Grid(box=None, pad_edge=False, collapse_padding=True)
        for index, heading in enumerate(cells[0]):
            grid.add_column(
                heading,
                justify="right" if index > 1 else "left",
                overflow="fold",
                no_wrap=index > 1,
            )
        for row in cells:
            grid.add_row(*(Text(harmless(cell)) for cell in row.values()))
        console.print(grid)
        say()
    spread = "runs" if grouped else "games"
    say(f"± is a 95% interval over the {spread}; first and last are generations' mean scores.")


def _cells(row: Row, score_name: str, grouped: bool) -> dict[str, str]:
    def figure(value: float | None, unit: str = "") -> str:
        return "-" if value is None else number(round(value, 1 if abs(value) >= 10 else 2)) + unit

    cells = {
        "name": row.name,
        "network": row.architecture,
        "params": figure(row.parameters),
        score_name: f"{figure(row.score)}±{figure(row.interval)}",
        **({} if row.survival is None else {"survival": percent(row.survival)}),
        "gens": figure(row.generations),
        "time": figure(row.seconds, "s"),
        "first": figure(row.first_score),
        "last": figure(row.last_score),
    }
    if row.imitation and row.first_score is not None and row.last_score is not None:
        cells |= {"first": f"{row.first_score:.0%}", "last": f"{row.last_score:.0%}"}
    if grouped:
        solved = f"{row.solved}/{row.runs}" if row.parameters else "-"
        cells |= {"solved": solved, "in": figure(row.generations_to_solve)}
    return cells


def as_csv(tables: Sequence[Table]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(CSV_COLUMNS)
    for table in tables:
        for row in table.rows:
            cells = [table.game, _rules(table), table.max_steps, *dataclasses.astuple(row)]
            writer.writerow(_inert(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue().encode()


def _inert(text: str) -> str:
    """A spreadsheet would take it for a formula."""
    return "'" * text.lstrip().startswith(tuple("=+-@")) + harmless(text)


def _rules(table: Table) -> str:
    return " ".join(f"game.{key}={value}" for key, value in table.rules.items())
