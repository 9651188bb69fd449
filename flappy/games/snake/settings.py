"""The `game` section of the config, and the board's numbering."""

import functools
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

from pydantic import Field

from flappy.errors import BadInput
from flappy.games import Game, view
from flappy.games.state import S

WALL, SELF, STARVED = 1, 2, 3
HEADINGS = ((1, 0), (0, 1), (-1, 0), (0, -1))  # a left turn leads to the next
LEFT, RIGHT, STRAIGHT = range(3)
TURNS = (1, 3, 0)  # by action

_CLASSIC_SIDES = ("straight", "left", "right")
OBSERVATIONS = {
    "classic": tuple(
        f"{what}_{side}" for what in ("food", "blocked", "tail", "room") for side in _CLASSIC_SIDES
    ),
    # For each move. docs/snake.md defines them.
    "lookahead": (
        *("fatal", "straight", "left", "in_lane", "nears_food"),
        *("reaches_food", "shortest_path", "path_length", "food_wait"),
        *("room", "most_room", "reaches_tail", "opens_in_time", "wait"),
        *("blocked_ahead", "blocked_left", "blocked_right"),
        *("blocked_ahead_left", "blocked_ahead_right", "splits"),
        *("body_ahead", "body_left", "body_right", "length", "hunger"),
    ),
    "lanes": (
        *("fatal", "off_lane", "straight", "in_block", "nears_food", "length", "hunger"),
        *("blocked_ahead", "blocked_sides", "blocked_corners", "by_wall", "splits"),
        *("body_ahead", "body_beside"),
        *("longer", "arrival", "late_detour", "too_late"),  # these two rows only at a fork
        *("cuts_off", "cut_size", "cut_wait", "cut_lasts"),
    ),
    "frame": (),
    "view": (),
}
FATAL = 3.0  # a move that kills has this value first, and zeros after it
SURE = 2**19  # a chance of 1, in the whole numbers of `chance` and `safe_food`

VIEW_KEYS = ("view_rows", "view_columns", "past_frames", "steps_apart")
VIEW_CHANNELS = 4

Pair = Annotated[tuple[int, ...], Field(min_length=2, max_length=2)]


@dataclass(frozen=True)
class SnakeSettings(Game[S]):
    """conf/game/snake.yaml explains each value.

    The board has a border of wall cells, and (x, y) is cell number (y + 1) * pitch + x + 1.
    """

    observation: Literal["auto", "lanes", "lookahead", "classic", "frame", "view"]
    board_size: Annotated[int, Field(ge=2, le=60)]
    hunger_limit: Annotated[int, Field(ge=1, le=100_000)]
    start: Pair | None
    heading: Pair
    _: KW_ONLY
    view_rows: view.Cells = 5
    view_columns: view.Cells = 5
    past_frames: view.PastFrames = 0
    steps_apart: view.StepsApart = 1

    observation_keys = ("observation", *VIEW_KEYS)

    def __post_init__(self) -> None:
        if self.observation == "auto":  # on an odd board, the lanes lead into a corner
            object.__setattr__(self, "observation", "lookahead" if self.board_size % 2 else "lanes")
        if self.start and not self.on_board(*self.start):
            raise BadInput(f"game.start={list(self.start)} is off the board (game.board_size)")
        if self.heading not in HEADINGS:
            known = ", ".join(str(list(heading)) for heading in HEADINGS)
            raise BadInput(f"game.heading must be one of {known}")

    def on_board(self, x: int, y: int) -> bool:
        return 0 <= x < self.board_size and 0 <= y < self.board_size

    def cell(self, x: int, y: int) -> int:
        return (y + 1) * self.pitch + x + 1

    def position(self, cell: int) -> tuple[int, int]:
        return cell % self.pitch - 1, cell // self.pitch - 1

    @property
    def pitch(self) -> int:
        return self.board_size + 2

    @property
    def area(self) -> int:
        return self.board_size**2

    @property
    def horizon(self) -> int:
        """The most steps that a flood along the lanes looks ahead."""
        return min(self.hunger_limit, 2 * self.area)

    @property
    def start_cell(self) -> int:
        return self.cell(*(self.start or [self.board_size // 2] * 2))

    @functools.cached_property
    def strides(self) -> tuple[int, ...]:
        """What to add to a cell's number to get its neighbour's, by heading."""
        return tuple(dx + dy * self.pitch for dx, dy in HEADINGS)

    @property
    def scores_each_action(self) -> bool:
        return self.observation in ("lanes", "lookahead")

    @property
    def observation_names(self) -> tuple[str, ...]:
        return OBSERVATIONS[self.observation]

    @property
    def frame_stack(self) -> view.FrameStack:
        frames = self.past_frames * (self.observation == "view")
        return view.FrameStack(
            (VIEW_CHANNELS, self.view_rows, self.view_columns), frames, self.steps_apart
        )

    @property
    def observation_shape(self) -> tuple[int, ...]:
        if self.observation == "view":
            return self.frame_stack.shape
        if self.observation == "frame":
            return (3, self.pitch, self.pitch)
        values = len(self.observation_names)
        return (len(TURNS), values) if self.scores_each_action else (values,)
