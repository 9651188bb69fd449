"""A comparison as tables for the terminal, a notebook and a spreadsheet."""

import csv
import dataclasses
import html
import io
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from flappy.analysis.comparison import Row, Table
from flappy.analysis.significance import LEVEL, Difference
from flappy.system.text import counted, harmless, number, percent, say

CSV_COLUMNS = ["game", "rules", "max_steps", *(field.name for field in dataclasses.fields(Row))]
_NAME_WIDTH, _MOST_CROSSED = 20, 12
_FIRST_TO_GO = ("population's mean", "weights", "generations to solve", "network", "seconds")
_UNEQUAL = 1.1  # budgets


def show(tables: Sequence[Table], grouped: bool, file: TextIO) -> None:
    console = Console(file=file, width=None if file.isatty() else 10_000, force_jupyter=False)
    for table in tables:
        say(caption(table), file)
        cells = all_cells(table, grouped)
        shown = _fitting(cells, console.width)
        grid = Grid(box=None, pad_edge=False, collapse_padding=file.isatty())
        for index, heading in enumerate(shown):
            heading = heading.replace(" ", "\n", 1) if file.isatty() else heading
            side: Any = "right" if index else "left"
            grid.add_column(heading, justify=side, overflow="fold", no_wrap=index > 0)
        for row in cells:
            grid.add_row(*(Text(harmless(row[heading])) for heading in shown))
        console.print(grid)
        if left_out := [heading for heading in cells[0] if heading not in shown]:
            say(f"A wider terminal, or --csv, also shows: {', '.join(left_out)}.", file)
        for line in [*verdict(table, grouped), ""]:
            say(line, file)
    for line in key(tables, grouped):
        say(line, file)


def _fitting(cells: list[dict[str, str]], width: int) -> list[str]:
    """The headings of the columns that fit whole. A long name may take several lines."""

    widths = {
        heading: 1 + max(map(len, [*heading.split(" ", 1), *(row[heading] for row in cells)]))
        for heading in cells[0]
    }
    name = next(iter(widths))
    widths[name] = min(widths[name], _NAME_WIDTH)
    for heading in (
        *_FIRST_TO_GO,
        *(name for name in reversed(cells[0]) if name.startswith("over")),
    ):
        if sum(widths.values()) > width:
            widths.pop(heading, None)
    return list(widths)


def as_html(tables: Sequence[Table], grouped: bool) -> str:
    def tagged(tag: str, texts: Iterable[str]) -> str:
        return "".join(f"<{tag}>{html.escape(harmless(text))}</{tag}>" for text in texts)

    parts = []
    for table in tables:
        cells = all_cells(table, grouped)
        rows = [tagged("th", cells[0]), *(tagged("td", row.values()) for row in cells)]
        parts += [tagged("p", [caption(table)]), "<table><tr>", "</tr><tr>".join(rows)]
        parts += ["</tr></table>", tagged("p", verdict(table, grouped))]
    # Jupyter would otherwise read the text between two $ as a formula.
    return (
        f'<div class="tex2jax_ignore">{"".join(parts)}{tagged("small", key(tables, grouped))}</div>'
    )


def caption(table: Table) -> str:
    courses = f"{counted(table.tests.episodes, 'test course')} from seed {table.tests.seed}"
    limit = f", up to {counted(table.max_steps, 'step')}" if table.max_steps < 10**9 else ""
    if table.leads:
        alone = sum(row.runs for row in table.rows) == 1
        courses = f"{courses} {'against a random player' if alone else 'for each pair of runs'}"
    return f"{table.study.title}: {courses}{limit}"


def key(tables: Sequence[Table], grouped: bool) -> list[str]:
    over = "runs, or for one run over its games" if grouped else "games"
    words = [f"± is a 95% interval over the {over}."]
    if not all(table.leads for table in tables):
        words.append(
            "The population's mean is its score in training, from the first generation to the last."
        )
    if any(table.leads for table in tables):
        words.append("Ratings are Elo's, with a mean of 0: 400 more means ten times the points.")
    if any(_is_crossed(table) for table in tables):
        words.append("'over 2' is the mean lead over row 2.")
    if any(t.rows[1:] and not t.like_archives and any(r.coverage for r in t.rows) for t in tables):
        words.append(
            "The archives can't be compared without a test, and like cells, ranges and floors."
        )
    return [" ".join(words)]


def all_cells(table: Table, grouped: bool) -> list[dict[str, str]]:
    rows = [_cells(row, table.study.score_name, grouped) for row in table.rows]
    if any(row.coverage is not None for row in table.rows):
        for cells, row in zip(rows, table.rows, strict=True):
            cells |= _of_an_archive("", row.coverage, row.qd_score)
            cells |= _of_an_archive("test ", row.test_coverage, row.test_qd_score)
    if table.leads and _is_crossed(table):
        for place, (cells, leads) in enumerate(zip(rows, table.leads, strict=True)):
            name = next(iter(cells))
            cells[name] = f"{place + 1}. {cells[name]}"
            cells |= {
                f"over {n + 1}": "" if n == place else f"{x:+.2f}" for n, x in enumerate(leads)
            }
    return rows


def _is_crossed(table: Table) -> bool:
    return bool(table.leads) and 1 < len(table.rows) <= _MOST_CROSSED


def _of_an_archive(kind: str, coverage: float | None, qd_score: float | None) -> dict[str, str]:
    shown = "-" if coverage is None else percent(coverage)
    return {f"{kind}coverage": shown, f"{kind}QD score": _figure(qd_score)}


def _cells(row: Row, score_name: str, grouped: bool) -> dict[str, str]:
    ends = (row.first_score, row.last_score)
    means = [f"{x:.0%}" if row.imitation else _figure(x) for x in ends if x is not None]
    cells = {
        "group" if grouped else "run": row.name,
        "network": row.architecture,
        "weights": _figure(row.parameters),
        f"test {score_name}": f"{_figure(row.score)}±{_figure(row.interval)}",
        **({} if row.survival is None else {"test survival": percent(row.survival)}),
        "generations": _figure(row.generations),
        "training steps": _steps(row.live_steps),
        "seconds": _figure(row.seconds),
        "population's mean": "→".join(means) or "-",
    }
    if row.rating is not None:  # then solving and the population's mean say little
        del cells["population's mean"]
        cells["rating"] = f"{round(row.rating):,}±{round(row.rating_interval or 0):,}"
    elif grouped:
        cells["runs solved"] = f"{row.solved}/{row.runs}" if row.parameters is not None else "-"
        cells["generations to solve"] = _figure(row.generations_to_solve)
    return cells


def _figure(value: float | None) -> str:
    return "-" if value is None else number(round(value, 1) if abs(value) >= 10 else value)


def _steps(count: float | None) -> str:
    for size, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if count and count >= size:
            return _figure(count / size) + letter
    return _figure(count)


def verdict(table: Table, grouped: bool) -> list[str]:
    """For two groups, how sure their difference is."""

    if not (grouped and (contrast := table.contrast)):
        return []
    (first, second), score, name = contrast.rows, contrast.score, table.study.score_name
    seeds = " and ".join(map(str, dict.fromkeys(contrast.seeds)))
    lines = [f"The two groups have the same mean test {name}."]
    if score.difference:
        ahead, behind = (first, second) if score.difference > 0 else (second, first)
        gap = f"{abs(score.difference):.3g}"
        lines = [f"'{ahead.name}' is {gap} ahead of '{behind.name}' in test {name}. {_luck(score)}"]
    if (qd_score := contrast.qd_score) and qd_score.difference:
        better, gap = (
            (first if qd_score.difference > 0 else second).name,
            _figure(abs(qd_score.difference)),
        )
        lines.append(f"'{better}' is {gap} ahead in test QD score. {_luck(qd_score)}")
    if contrast.live_steps and contrast.live_steps.difference:
        quicker = (first if contrast.live_steps.difference < 0 else second).name
        fewer = _steps(abs(contrast.live_steps.difference))
        lines.append(f"'{quicker}' solves it in {fewer} fewer steps. {_luck(contrast.live_steps)}")
    elif first.live_steps and second.live_steps:
        low, high = sorted((first.live_steps, second.live_steps))
        if high > _UNEQUAL * low:
            equal = "max_live_steps=N target_score=null gives an equal budget"
            lines.append(f"They trained for different numbers of steps; {equal}.")
    if score.least_p > LEVEL:
        lines.append(
            f"Too few seeds: with {seeds} a group, even a clean sweep is luck "
            f"{score.least_p:.0%} of the time. Use at least 5 each, and 10 for a small difference."
        )
    return lines


def _luck(difference: Difference) -> str:
    p = "p < 0.001" if difference.p < 0.001 else f"p = {difference.p:.2g}"
    said = "That is unlikely to be luck" if difference.p < LEVEL else "That may be luck"
    return f"{said} ({p}, by a permutation test)."


def as_csv(tables: Sequence[Table]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(CSV_COLUMNS)
    for table in tables:
        for row in table.rows:
            cells = [
                table.study.game,
                table.study.rule_words,
                table.max_steps,
                *dataclasses.astuple(row),
            ]
            writer.writerow(_inert(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue().encode()


def _inert(text: str) -> str:
    """Put a quote in front of text that a spreadsheet would take for a formula."""
    is_a_formula = text.lstrip().startswith(("=", "+", "-", "@"))
    return harmless(f"'{text}" if is_a_formula else text)
