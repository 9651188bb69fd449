"""history.csv and timing.csv: a row for each generation.

The seconds have a file to themselves, so that the same seed always gives the same history.csv.
"""

import csv
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from flappy.errors import BadInput
from flappy.runs.report import Statistics
from flappy.system import files

FILE, TIMING = "history.csv", "timing.csv"
COLUMNS = ["generation", *Statistics._fields]
_WITHOUT_SURVIVAL = [name for name in COLUMNS if name != "survival"]
_TIMING_COLUMNS = ["generation", "seconds"]


class History:
    def __init__(self, folder: Path, generations: int, survival: bool) -> None:
        """Open the files, and drop any rows after the checkpoint's `generations`."""

        self._columns = COLUMNS if survival else _WITHOUT_SURVIVAL
        self._logs = [
            _reopened(folder / FILE, self._columns, generations),
            _reopened(folder / TIMING, _TIMING_COLUMNS, generations),
        ]

    def add(self, generation: int, statistics: Statistics, seconds: float) -> None:
        row = {"generation": generation, **statistics._asdict()}
        values = (row[name] for name in self._columns)
        self._logs[0].write(_line([f"{v:.9g}" if isinstance(v, float) else str(v) for v in values]))
        self._logs[1].write(_line([str(generation), f"{seconds:.4f}"]))

    def sync(self) -> None:
        for log in self._logs:
            log.sync()

    def close(self) -> None:
        for log in self._logs:
            log.close()


def read(folder: Path) -> dict[str, np.ndarray]:
    """Every column by its name, with no rows if there is no file.

    It adds `steps`, the live steps so far, and `seconds`, which are NaN where they are unknown.
    """

    rows = list(_rows_up_to(folder / FILE, None)) if (folder / FILE).exists() else []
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


def _reopened(path: Path, columns: list[str], generations: int) -> files.Log:
    with files.replacing(path) as file:
        file.write(_line(columns))
        if generations and path.exists():
            rows = _rows_up_to(path, generations)
            file.writelines(_line([row.get(name, "0") for name in columns]) for row in rows)
    return files.Log(path)


def _line(cells: list[str]) -> bytes:
    return (",".join(cells) + "\n").encode()


def _rows_up_to(path: Path, last: int | None) -> Iterator[dict[str, str]]:
    def changed(problem: str) -> BadInput:
        return BadInput(f"{path} {problem}; move it away to go on without it")

    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        known = [_TIMING_COLUMNS] if path.name == TIMING else [COLUMNS, _WITHOUT_SURVIVAL]
        reader, names = csv.reader(file), known[0]
        rows = (cells for row in reader if any(cells := [cell.strip() for cell in row]))
        try:
            if (names := [n.lower() for n in next(rows, [])]) not in known:
                raise changed(f"doesn't begin with the line {','.join(known[0][:3])},...")
            previous = None  # a history that was moved away starts again at any generation
            for row in rows:
                if not row[0].isdecimal() or (
                    path.name == FILE and previous not in (None, int(row[0]) - 1)
                ):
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
