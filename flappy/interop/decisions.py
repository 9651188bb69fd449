"""Files of decisions: a CSV row for each moment, with what was seen and what was pressed."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from flappy.errors import BadInput, blaming
from flappy.games import Game
from flappy.games.actions import all_logits
from flappy.system import files

GAME = "game"
MAX_ROWS, MAX_BYTES = 1_000_000, 200_000_000

_SEPARATORS = ",;\t|"
_LINES_ABOVE_THE_HEADER = 100
_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?[0-9]+)?")
_TRUTHS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_LARGEST = 250  # as a network would observe it


class OtherColumns(BadInput):
    """The file may be for another game."""


class Decisions(NamedTuple):
    seen: np.ndarray  # [N, values], in the game's own units
    pressed: np.ndarray  # [N] bool
    game: np.ndarray  # [N]: counts up from 0, in the order of first appearance


class _Header(NamedTuple):
    separator: str
    names: list[str]
    line: int
    decimal_mark: str = "."


def columns(game: Game) -> list[str]:
    """The observed values' names, and then the key's."""
    if all_logits(game) != 1 or game.action_bounds or not game.observation_names:
        raise BadInput(
            f"a file of decisions holds named values and one key, which {game.name} with this "
            "game.observation doesn't have"
        )
    return [*game.observation_names, game.actions[1]]


def units(game: Game) -> tuple[float, ...]:
    """What an observed 1 is in the game's own units, which these files use."""
    return getattr(game, "observation_units", (1.0,) * len(game.observation_names))


def read(path: Path, game: Game) -> Decisions:
    wanted = columns(game)
    with blaming(path):
        lines = _lines(path)
        header = _find_header(lines, wanted)
        rows = list(_rows(lines, header))
        if not rows:
            raise BadInput(f"there are no rows under the header ({', '.join(wanted)})")
        scales = zip(wanted, (*units(game), None), strict=True)
        *seen, pressed = (_numbers(rows, header, name, unit) for name, unit in scales)
        labels = _labels(rows, header)
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    return Decisions(np.stack(seen, axis=1), pressed > 0, np.array([numbers[k] for k in labels]))


def text(game: Game, decisions: Decisions) -> bytes:
    """The content of a whole new file."""
    header = _Header(",", [GAME, *columns(game)], 0)
    return (",".join(header.names) + "\n" + _formatted(game, decisions, header, 1)).encode()


def check_appendable(path: Path, game: Game) -> None:
    _existing(path, game)


def append(path: Path, game: Game, decisions: Decisions) -> None:
    """Add games to a file, in whatever layout it has been saved with."""
    if not len(decisions.pressed):
        return
    if not (existing := _existing(path, game)):
        files.write(path, text(game, decisions))
        return
    lines, header, labels = existing
    first = 1 + max((int(k) for k in labels if k.isdecimal() and len(k) < 10), default=0)
    newline = "\r\n" if lines[header.line].endswith("\r\n") else "\n"
    more = _formatted(game, decisions, header, first)
    if not lines[-1].endswith("\n"):
        more = "\n" + more
    files.write(path, path.read_bytes() + more.replace("\n", newline).encode())


def _existing(path: Path, game: Game) -> tuple[list[str], _Header, list[str]] | None:
    """Its lines, its header and each row's game; or None if it is missing or empty."""
    wanted = columns(game)
    with blaming(path):
        lines = _lines(path) if path.exists() else []
        if not "".join(lines).strip():
            return None
        header = _find_header(lines, wanted)
        rows, columns_read = list(_rows(lines, header)), [header.names.index(n) for n in wanted]
        if any("," in cells[column] for _, cells in rows for column in columns_read):
            header = header._replace(decimal_mark=",")
        return lines, header, _labels(rows, header)


def _formatted(game: Game, decisions: Decisions, header: _Header, first_game: int) -> str:
    rows, names = io.StringIO(), [GAME, *columns(game)]
    writer = csv.writer(rows, delimiter=header.separator, lineterminator="\n")
    for seen, pressed, number in zip(*(column.tolist() for column in decisions), strict=True):
        values = (f"{value:.6g}".replace(".", header.decimal_mark) for value in seen)
        cells = dict(zip(names, [first_game + number, *values, int(pressed)], strict=True))
        writer.writerow(cells.get(name, "") for name in header.names)
    return rows.getvalue()


def _lines(path: Path) -> list[str]:
    if not path.is_file():
        raise BadInput("not a file" if path.exists() else "no such file")
    if path.stat().st_size > MAX_BYTES:
        raise BadInput(f"it is over {MAX_BYTES // 10**6} MB")
    content = path.read_bytes().decode("utf-8-sig", errors="replace")
    if "\0" in content:
        raise BadInput("it is not UTF-8 text; save it as CSV UTF-8")
    return io.StringIO(content, newline="").readlines()


def _name(cell: str) -> str:
    return "_".join(cell.lower().split())


def _find_header(lines: Sequence[str], wanted: Sequence[str]) -> _Header:
    """The line, and the separator, that give the most of the wanted names."""
    candidates = [
        _Header(separator, [_name(c.strip(' "')) for c in line.strip("\r\n").split(separator)], n)
        for n, line in enumerate(lines[:_LINES_ABOVE_THE_HEADER])
        for separator in _SEPARATORS
    ]
    nothing = _Header(",", [], 0)
    header = max([nothing, *candidates], key=lambda header: len(set(wanted) & set(header.names)))
    if header is nothing:
        raise OtherColumns(f"it has no header line with the columns {', '.join(wanted)}")
    cells = next(
        csv.reader([lines[header.line]], delimiter=header.separator, skipinitialspace=True)
    )
    header = header._replace(names=[_name(cell) for cell in cells])
    if missing := [name for name in wanted if name not in header.names]:
        raise OtherColumns(f"it has no column named {' or '.join(missing)}")
    for name in (GAME, *wanted):
        if header.names.count(name) > 1:
            raise BadInput(f"the column {name} is there twice")
    return header


Row = tuple[int, list[str]]  # its number in a spreadsheet, and its cells


def _rows(lines: Sequence[str], header: _Header) -> Iterator[Row]:
    body = itertools.islice(lines, header.line + 1, None)
    reader = csv.reader(body, delimiter=header.separator, skipinitialspace=True, strict=True)
    number, count, width = header.line + 1, 0, len(header.names)
    try:
        for number, raw in enumerate(reader, header.line + 2):
            cells = [cell.strip().lower() for cell in raw]
            if not any(cells) or [_name(cell) for cell in cells] == header.names:
                continue  # a header again is where two files were joined
            if any(cells[width:]):
                raise BadInput(f"row {number} has {len(cells)} cells, and the header {width}")
            if (count := count + 1) > MAX_ROWS:
                raise BadInput(f"it has more than {MAX_ROWS:,} rows")
            yield number, cells + [""] * (width - len(cells))
    except csv.Error as error:
        raise BadInput(f"row {number + 1} can't be read: {error}") from None


def _cells(rows: Sequence[Row], header: _Header, name: str) -> Iterator[tuple[int, str]]:
    index = header.names.index(name)
    for number, cells in rows:
        if not cells[index]:
            raise BadInput(f"the {name} cell in row {number} is empty")
        yield number, cells[index]


def _labels(rows: Sequence[Row], header: _Header) -> list[str]:
    if GAME not in header.names:
        return [""] * len(rows)
    return [label for _, label in _cells(rows, header, GAME)]


def _numbers(rows: Sequence[Row], header: _Header, name: str, unit: float | None) -> np.ndarray:
    """Read a column. A comma is a decimal comma. TRUE and FALSE may stand for 1 and 0."""
    is_key = unit is None

    def wrong(number: int, cell: str) -> BadInput:
        expected = "0, 1, TRUE or FALSE" if is_key else "a number"
        return BadInput(f"{name} in row {number} should be {expected}, not {cell[:30]!r}")

    values, first_word, marks = [], None, dict[str, int]()
    for number, cell in _cells(rows, header, name):
        if cell in _TRUTHS:
            first_word = first_word or (number, cell)
            value = _TRUTHS[cell]
        else:
            digits = cell.replace("−", "-")
            value = float(digits.replace(",", ".")) if _NUMBER.fullmatch(digits) else np.inf
        if value == np.inf or (is_key and value not in (0, 1)):
            raise wrong(number, cell)
        if unit and abs(value) > _LARGEST * unit:
            raise BadInput(
                f"{name} in row {number} is {cell[:30]}, far more than the game ever shows; "
                "has it lost its decimal point?"
            )
        values.append(value)
        marks = {mark: number for mark in ".," if mark in cell} | marks
    if len(marks) > 1:
        raise BadInput(
            f"{name} has a point in row {marks['.']} and a comma in row {marks[',']}, so one may "
            "separate thousands; use one decimal mark"
        )
    if first_word and not set(values) <= {0, 1}:
        raise wrong(*first_word)
    return np.array(values)
