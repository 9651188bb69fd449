"""A table with a row for some of very many cells, whose cost doesn't grow with its size."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from flappy.errors import BadInput

_EMPTY = -1


class Ledger:
    """A cell's new row is written after all the others, and its old row stays where it is.

    So a checkpoint can be promised in every generation without a copy. When the room is used up,
    the present rows move to a new one of twice their size.
    """

    def __init__(self, cells: int, **blank: Tensor) -> None:
        """Each column is given as a tensor with no rows, [0, ...]."""
        device = next(iter(blank.values())).device
        self._row_of = torch.full((cells,), _EMPTY, device=device)
        self._found = self._row_of.new_empty(0)  # the cells, in the order in which they were filled
        self._columns, self._filled, self._written = blank | {"cell": self._found}, 0, 0

    def __len__(self) -> int:
        return self._filled

    @property
    def cells(self) -> Tensor:
        """Those that have a row, the oldest first."""
        return self._found[: self._filled]

    def get(self, column: str, cells: Tensor, empty: float | None = None) -> Tensor:
        """These cells' values. If some may have no row, give `empty`."""
        rows, values = self._row_of[cells], self._columns[column]
        if empty is None:
            return values.index_select(0, rows)
        if not self._written:
            return values.new_full(rows.shape, empty)
        return values[rows].masked_fill(rows == _EMPTY, empty)

    def put(self, cells: Tensor, **values: Tensor) -> None:
        """Write a row for each of these different cells."""
        if self._written + len(cells) > len(self._found):
            self._move(room=2 * (self._filled + len(cells)))
        new, rows = (
            cells[self._row_of[cells] == _EMPTY],
            slice(self._written, self._written + len(cells)),
        )
        for name, column in (values | {"cell": cells}).items():
            self._columns[name][rows] = column
        self._found[self._filled : self._filled + len(new)] = new
        self._row_of[cells] = torch.arange(rows.start, rows.stop, device=cells.device)
        self._filled, self._written = self._filled + len(new), rows.stop

    def _move(self, room: int) -> None:
        rows, count = self._row_of[self.cells], self._filled
        moved = {name: old.new_empty(room, *old.shape[1:]) for name, old in self._columns.items()}
        for name, column in moved.items():
            torch.index_select(self._columns[name], 0, rows, out=column[:count])
        self._columns, self._found, self._written = moved, moved["cell"].clone(), count
        self._row_of[self.cells] = torch.arange(count, device=rows.device)

    def promise(self) -> Callable[[], dict[str, Tensor]]:
        """A function that gives the columns as they are now, whatever is written later."""
        columns, cells, written = self._columns, self.cells, self._written

        def present() -> dict[str, Tensor]:
            order = torch.arange(written, device=cells.device)
            latest = torch.empty_like(self._row_of)
            latest.scatter_reduce_(0, columns["cell"][:written], order, "amax", include_self=False)
            return {name: column[latest[cells]].cpu() for name, column in columns.items()}

        return present

    def load(self, stored: Any) -> None:
        """Fill an empty one from what a `promise` gave, or raise BadInput."""
        cells = stored.get("cell") if isinstance(stored, Mapping) else None
        if not isinstance(cells, Tensor) or cells.dim() != 1:
            raise BadInput("its archive is missing")
        values = {}
        for name, blank in self._columns.items():
            form, column = (blank.dtype, (len(cells), *blank.shape[1:])), stored.get(name)
            fits = isinstance(column, Tensor) and (column.dtype, column.shape) == form
            if not (
                fits
                and column.layout == torch.strided
                and column.is_contiguous()
                and column.isfinite().all()
            ):
                raise BadInput(f"its archive's {name} is damaged")
            values[name] = column.to(blank.device)
        if len(cells.unique()) < len(cells) or ((cells < 0) | (cells >= len(self._row_of))).any():
            raise BadInput("its archive's cells are damaged")
        self.put(values.pop("cell"), **values)
