"""history.csv and timing.csv: a row for each generation.

The seconds have a file to themselves, so that the same seed always gives the same history.csv.
"""

import csv
import itertools
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from flappy.errors import BadInput
from flappy.runs.report import Report, Statistics
from flappy.system import files

FILE, TIMING = "history.csv", "timing.csv"
COLUMNS = ["generation", *Statistics._fields]
_WITHOUT_SURVIVAL = [name for name in COLUMNS if name != "survival"]
_TIMING_COLUMNS = ["generation", "seconds"]


class History:
    def __init__(self, folder: Path, generations: int, survival: bool) -> None:
        """Open the files, and drop any rows after the checkpoint's `generations`."""
        self._scores = _Table(
            folder / FILE, COLUMNS if survival else _WITHOUT_SURVIVAL, generations
        )
        self._timing = _Table(folder / TIMING, _TIMING_COLUMNS, generations)

    def add(self, report: Report) -> None:
        row = {"generation": report.generation, **report.statistics._asdict()}
        row = {name: value for name, value in row.items() if name in self._scores.columns}
        row |= report.history_columns
        self._scores.add(
            {k: f"{v:.9g}" if isinstance(v, float) else str(v) for k, v in row.items()}
        )
        seconds = report.snapshot.totals.seconds
        self._timing.add({"generation": str(report.generation), "seconds": f"{seconds:.4f}"})

    def sync(self) -> None:
        self._scores.log.sync()
        self._timing.log.sync()

    def close(self) -> None:
        self._scores.log.close()
        self._timing.log.close()


class _Table:
    """A CSV file that grows. A column that joins later is NaN in the earlier rows."""

    def __init__(self, path: Path, columns: list[str], generations: int) -> None:
        self._path = path
        self._rewrite(columns, list(_rows_up_to(path, generations)) if generations else [])

    def _rewrite(self, columns: list[str], rows: list[dict[str, str]]) -> None:
        added = (name for name in rows[0] if name not in COLUMNS) if rows else ()
        self.columns = list(dict.fromkeys([*columns, *added]))
        header = (",".join(self.columns) + "\n").encode()
        files.write(self._path, header + b"".join(map(self._line, rows)))
        self.log = files.Log(self._path)

    def add(self, row: dict[str, str]) -> None:
        if row.keys() - set(self.columns):
            self.log.close()
            self._rewrite([*self.columns, *row], list(_rows_up_to(self._path, None)))
        self.log.write(self._line(row))

    def _line(self, row: dict[str, str]) -> bytes:
        return (",".join(row.get(name, "nan") for name in self.columns) + "\n").encode()


def checked_columns(columns: Mapping[str, float]) -> dict[str, float]:
    """A copy of the columns that a strategy adds, or BadInput for a name that can't be one."""
    for name in columns:
        if not _is_added(name):
            raise BadInput(
                f"history_columns has {name!r}; a name must be of small letters, digits and _, "
                "and none that the history has already"
            )
    return dict(columns)


def _is_added(name: object) -> bool:
    is_plain = isinstance(name, str) and re.fullmatch("[a-z][a-z0-9_]*", name)
    return bool(is_plain) and name not in (*COLUMNS, "steps", "seconds")


def read(folder: Path) -> dict[str, np.ndarray]:
    """Every column by its name, with no rows if there is no file.

    It adds `steps`, the live steps so far, and `seconds`, which are NaN where they are unknown.
    """

    rows = list(_rows_up_to(folder / FILE, None))
    columns = {n: np.array([float(row[n]) for row in rows]) for n in (rows[0] if rows else COLUMNS)}
    if not np.isfinite([columns[name] for name in ("mean", "champion_score", "live_steps")]).all():
        raise BadInput(f"{folder / FILE} holds a score that is not a number")
    seconds = {}
    with suppress(BadInput, OSError):  # the scores are worth having without them
        for row in _rows_up_to(folder / TIMING, None):
            seconds[float(row["generation"])] = float(row["seconds"])
    return columns | {
        "generation": columns["generation"].astype(int),
        "steps": columns["live_steps"].cumsum(),
        "seconds": np.array([seconds.get(g, np.nan) for g in columns["generation"]]),
    }


def _rows_up_to(path: Path, last: int | None) -> Iterator[dict[str, str]]:
    def changed(problem: str) -> BadInput:
        return BadInput(f"{path} {problem}; move it away to go on without it")

    if not path.is_file():
        return
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        known = [_TIMING_COLUMNS] if path.name == TIMING else [COLUMNS, _WITHOUT_SURVIVAL]
        reader, names = csv.reader(file), known[0]
        rows = (cells for row in reader if any(cells := [cell.strip() for cell in row]))
        try:
            names = [name.lower() for name in next(rows, [])]
            if list(itertools.takewhile(lambda name: not _is_added(name), names)) not in known:
                raise changed(f"doesn't begin with the line {','.join(known[0][:3])},...")
            previous = None  # a history that was moved away starts again at any generation
            for row in rows:
                in_order = row[0].isdecimal() and previous in (None, int(row[0]) - 1)
                if not (in_order if path.name == FILE else row[0].isdecimal()):
                    raise changed(f"has a generation out of order in line {reader.line_num}")
                previous = int(row[0])
                if last is not None and previous > last:
                    return
                if len([float(cell) for cell in row]) != len(names):
                    raise ValueError
                yield dict(zip(names, row, strict=True))
                if previous == last:
                    return
        except (ValueError, csv.Error):
            raise changed(f"needs {len(names)} plain numbers in line {reader.line_num}") from None
    # A gap in the timing costs only those generations' seconds.
    if previous is not None and last is not None and path.name == FILE:
        raise changed(f"ends at generation {previous}, and the checkpoint is at {last}")
