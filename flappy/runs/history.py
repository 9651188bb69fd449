"""history.csv: a row for each generation."""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from flappy.checks.errors import BadInput
from flappy.runs import files
from flappy.runs.report import Report, Statistics

FILE = "history.csv"
COLUMNS = ["generation", *Statistics._fields]
_WITHOUT_SURVIVAL = [name for name in COLUMNS if name != "survival"]


class History:
    def __init__(self, folder: Path, generations: int, survival: bool) -> None:
        """Open the file, and drop any rows after the checkpoint's `generations`."""
        path, self._columns = folder / FILE, COLUMNS if survival else _WITHOUT_SURVIVAL
        with files.replacing(path) as file:
            file.write(_line(self._columns))
            if generations and path.exists():
                rows = _rows_up_to(path, generations)
                file.writelines(_line([row.get(n, "0") for n in self._columns]) for row in rows)
        self.log = files.Log(path)

    def add(self, report: Report) -> None:
        row = {"generation": report.generation, **report.statistics._asdict()}
        values = (row[name] for name in self._columns)
        self.log.write(_line([f"{v:.9g}" if isinstance(v, float) else str(v) for v in values]))


def read(folder: Path, *columns: str) -> np.ndarray:
    """Read these columns as [generations, columns], with no rows if there is no file."""
    rows = _rows_up_to(folder / FILE, None) if (folder / FILE).exists() else ()
    values = np.array([[float(row[n]) for n in columns] for row in rows]).reshape(-1, len(columns))
    if not np.isfinite(values).all():
        raise BadInput(f"{folder / FILE} holds a score that is not a number")
    return values


def _line(cells: list[str]) -> bytes:
    return (",".join(cells) + "\n").encode()


def _rows_up_to(path: Path, last: int | None) -> Iterator[dict[str, str]]:
    def changed(problem: str) -> BadInput:
        return BadInput(f"{path} {problem}; move it away to go on without it")

    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        reader, names = csv.reader(file), COLUMNS
        rows = (cells for row in reader if any(cells := [cell.strip() for cell in row]))
        try:
            if (names := [n.lower() for n in next(rows, [])]) not in (COLUMNS, _WITHOUT_SURVIVAL):
                raise changed(f"doesn't begin with the line {','.join(COLUMNS[:3])},...")
            previous = None  # a history that was moved away starts again at any generation
            for row in rows:
                if not row[0].isdecimal() or previous not in (None, int(row[0]) - 1):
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
    if previous is not None and last is not None:
        raise changed(f"ends at generation {previous}, and the checkpoint is at {last}")
