"""Connect Four: a game of two players who move in turns.

    flappy train --config-dir examples/connect_four game=connect_four

Each player sees a row of numbers for each column, and one small network scores all seven. The
numbers count the *lines* of four cells that a stone would join, and that could still be completed.
"""

import itertools
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

import flappy
from flappy import Box, Circle, Line, Text

COLUMNS, ROWS = 7, 6
CELLS = COLUMNS * ROWS  # cell = column * ROWS + row, counted from the bottom
COLOURS = {0: "#14181f", 1: "#f0402f", -1: "#ffd21f"}


def all_lines() -> list[list[int]]:
    lines = []
    for column, row in itertools.product(range(COLUMNS), range(ROWS)):
        for right, up in ((1, 0), (0, 1), (1, 1), (1, -1)):
            if column + 3 * right < COLUMNS and 0 <= row + 3 * up < ROWS:
                lines.append([(column + n * right) * ROWS + row + n * up for n in range(4)])
    return lines


LINES = torch.tensor(all_lines())  # [69, 4]
# The lines through each cell, of which there are up to 13. A further cell stands for the places
# above the board, and a further line fills up the lists.
_crossing = [LINES.eq(cell).any(1).nonzero()[:, 0] for cell in range(CELLS + 1)]
THROUGH = torch.nn.utils.rnn.pad_sequence(_crossing, True, len(LINES))  # [43, 13]
COUNTS = torch.tensor([1, 2, 3, -1, -2, -3])  # of red stones in a line, and of yellow ones


def one_of(index: Tensor, count: int) -> Tensor:
    """Bools [..., count] that are true only at the index."""
    return index[..., None] == torch.arange(count, device=index.device)


@dataclass(frozen=True)
class Board(flappy.State):
    stones: Tensor  # [P, E, CELLS]: 1 for the first player's, and -1 for the second's
    heights: Tensor  # [P, E, COLUMNS]
    winner: Tensor  # 1, -1, or 0 while there is none


@flappy.register("connect_four")
@dataclass(frozen=True)
class ConnectFour(flappy.Game[Board]):
    # Chance makes up to this many of the first moves, so that games differ. Six fit any column.
    opening: Annotated[int, Field(ge=0, le=ROWS)]

    players = 2
    side_names = ("red", "yellow")
    causes = ("four in a row", "full board")
    actions = tuple(f"column {n + 1}" for n in range(COLUMNS))
    observation_names = tuple(
        f"{whose}_{count}_{where}"
        for where in ("here", "above")
        for whose in ("own", "other")
        for count in (1, 2, 3)
    )
    observation_shape = (COLUMNS, len(observation_names))
    scores_each_action = True
    logits = COLUMNS
    controls = "1 to 7: drop a stone"

    def reset(self, courses: flappy.Courses, population_size: int) -> Board:
        empty = torch.zeros(len(courses), CELLS, dtype=torch.int32, device=courses.seeds.device)
        return Board.start(
            courses, population_size, stones=empty, heights=empty[:, :COLUMNS], winner=0
        )

    def observe(self, state: Board) -> Tensor:
        device = state.stones.device
        lines = state.stones[..., LINES]  # [P, E, 69, 4]
        total, taken = lines.sum(-1), lines.abs().sum(-1)
        held = torch.where(total.abs() == taken, total, 0)  # 0 if both have a stone in it
        rows = state.heights[..., None] + torch.arange(2, device=device)  # a stone's, and above
        cells = ROWS * torch.arange(COLUMNS, device=device)[:, None] + rows
        through = THROUGH.to(device)[torch.where(rows < ROWS, cells, CELLS)]  # [P, E, 7, 2, 13]
        near = torch.nn.functional.pad(held, (0, 1)).gather(2, through.flatten(2)).view_as(through)
        red = (near[..., None] == COUNTS.to(device)).sum(-2) / 2  # [P, E, 7, 2, 6]
        return torch.stack([red, red.roll(3, -1)], 2).flatten(4)

    def legal(self, state: Board) -> Tensor:
        """Only the player whose turn it is has any move. In the opening, it has just one."""
        free = state.heights < ROWS
        drawn = state.courses.draw(state.course, state.steps + 1, COLUMNS)
        by_chance = state.steps < state.courses.draw(state.course, 0, self.opening + 1)
        free = free & (~by_chance[..., None] | one_of(drawn, COLUMNS))
        reds_turn = (state.steps % 2 == 0)[..., None]
        return torch.stack([free & reds_turn, free & ~reds_turn], 2)

    def step(self, state: Board, action: Tensor) -> Board:
        reds_turn = state.steps % 2 == 0
        column = torch.where(reds_turn, action[..., 0], action[..., 1])
        colour = torch.where(reds_turn, 1, -1)
        chosen = one_of(column, COLUMNS)
        cell = column * ROWS + (state.heights * chosen).sum(-1)
        stones = torch.where(one_of(cell, CELLS), colour[..., None], state.stones)
        won = (stones[..., LINES].sum(-1) == 4 * colour[..., None]).any(-1)
        return state.advanced(
            stones=stones,
            heights=state.heights + chosen,
            winner=colour * won,
            cause=torch.where(won, 1, 2 * (state.steps + 1 == CELLS)),
        )

    def outcome(self, state: Board) -> flappy.Outcome:
        return flappy.Outcome(state.winner, state.steps, state.cause, {})

    def scene(self, state: Board) -> flappy.Scene:
        stones = state.stones[0, 0]
        shapes: list = [Box(0, 0.7, COLUMNS, ROWS + 0.7, "#2f6fde")]
        shapes += [Text(n + 0.5, 0.35, str(n + 1), "#8b95a5", 0.45) for n in range(COLUMNS)]
        centres = [(cell // ROWS + 0.5, ROWS + 0.2 - cell % ROWS) for cell in range(CELLS)]
        for centre, stone in zip(centres, stones.tolist(), strict=True):
            shapes.append(Circle(*centre, 0.4, COLOURS[stone]))
        for first, *_, last in LINES[stones[LINES].sum(-1).abs() == 4].tolist():
            (x1, y1), (x2, y2) = centres[first], centres[last]
            shapes.append(Line(x1, y1, x2, y2, "#ffffff", 0.12))
        return flappy.Scene(COLUMNS, ROWS + 0.7, shapes)
