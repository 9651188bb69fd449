"""The `game` section of the config, and the same rules as scaled integers."""

import dataclasses
import functools
import math
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from flappy.errors import BadInput
from flappy.games import Game, view
from flappy.games.state import S
from flappy.parsing.plain import dump

MAX_UNITS = 2**24  # integers up to here are exact in float32
MAX_PIPES_IN_FIELD = 64

Length = Annotated[Fraction, Field(ge=0.001, le=100_000)]
Position = Annotated[Fraction, Field(ge=-100_000, le=100_000)]
Cells = Annotated[int, Field(ge=1, le=256)]


class Units(NamedTuple):
    """The rules in whole units, `unit` to a cell or pixel. Every range includes both ends."""

    unit: int
    width: int
    height: int
    bird_x: int
    start_y: int
    gravity: int
    flap_speed: int
    ceiling: int
    ceiling_kills: int
    floor: int
    first_pipe_x: int
    spacing: int
    pipe_speed: int
    pipe_width: int
    gap: int
    gap_top_min: int
    gap_top_step: int
    gap_choices: int
    danger_min: int  # a pipe is dangerous while its x is in this range,
    danger_max: int
    safe_min: int  # and the bird is then safe if y - gap_top is in this one
    safe_max: int
    safe_middle: int
    score_x: int  # a pipe has scored once its x is at most this


@dataclass(frozen=True)
class BirdSettings(Game[S]):
    """conf/game/flappy.yaml explains each value."""

    observation: Literal["features", "lookahead", "offsets", "frame", "view"]
    frame_rows: Cells
    frame_columns: Cells
    width: Length
    height: Length
    origin: Position
    ceiling_kills: bool
    floor_margin: Position
    bird_x: Position
    start_y: Position
    gravity: Length
    flap_speed: Annotated[Fraction, Field(ge=-100_000, le=-0.001)]
    bird_top: Position
    bird_bottom: Position
    bird_front: Position
    bird_back: Position
    touch_kills: tuple[Literal["top", "bottom", "front", "back"], ...]
    first_pipe_x: Position
    pipe_spacing: Length
    pipe_speed: Length
    pipe_width: Length
    gap: Length
    gap_top_min: Position
    gap_top_max: Position
    gap_top_step: Length
    scores_when: Literal["entered", "cleared"]
    _: KW_ONLY
    view_rows: view.Cells = 11
    view_columns: view.Cells = 5
    cell_height: view.CellSize | None = None
    cell_width: view.CellSize | None = None
    past_frames: view.PastFrames = 1
    steps_apart: view.StepsApart = 3

    @functools.cached_property
    def _lengths(self) -> dict[str, Fraction]:
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        del values["step_seconds"], values["cell_height"], values["cell_width"]
        return {name: value for name, value in values.items() if isinstance(value, Fraction)}

    @functools.cached_property
    def units(self) -> Units:
        # Doubled, so that the middle of anything is whole too.
        unit = 2 * math.lcm(*(value.denominator for value in self._lengths.values()))

        def whole(length: Fraction) -> int:
            return int(length * unit)

        def touch(side: str) -> int:
            return int(side in self.touch_kills)

        danger_min = whole(self.bird_x + self.bird_back - self.pipe_width) + 1 - touch("back")
        return Units(
            unit=unit,
            width=whole(self.width),
            height=whole(self.height),
            bird_x=whole(self.bird_x),
            start_y=whole(self.start_y),
            gravity=whole(self.gravity),
            flap_speed=whole(self.flap_speed),
            ceiling=whole(self.origin),
            ceiling_kills=int(self.ceiling_kills),
            floor=whole(self.height - self.floor_margin),
            first_pipe_x=whole(self.first_pipe_x),
            spacing=whole(self.pipe_spacing),
            pipe_speed=whole(self.pipe_speed),
            pipe_width=whole(self.pipe_width),
            gap=whole(self.gap),
            gap_top_min=whole(self.gap_top_min),
            gap_top_step=whole(self.gap_top_step),
            gap_choices=(self.gap_top_max - self.gap_top_min) // self.gap_top_step + 1,
            danger_min=danger_min,
            danger_max=whole(self.bird_x + self.bird_front) - 1 + touch("front"),
            safe_min=whole(-self.bird_top) + touch("top"),
            safe_max=whole(self.gap - self.bird_bottom) - touch("bottom"),
            safe_middle=whole((self.gap - self.bird_top - self.bird_bottom) / 2),
            score_x=(danger_min if self.scores_when == "cleared" else whole(self.bird_x)) - 1,
        )

    def __post_init__(self) -> None:
        u = self.units
        if max(map(abs, self._lengths.values())) * u.unit > MAX_UNITS:
            finest = max(self._lengths, key=lambda name: self._lengths[name].denominator)
            self._require(False, finest, "is too fine for exact arithmetic: round it")
        danger = u.danger_max - u.danger_min + 1
        lowest_gap_top = u.gap_top_min + (u.gap_choices - 1) * u.gap_top_step
        self._require(u.gap <= u.height, "gap", "is taller than the field (game.height)")
        self._require(u.safe_min <= u.safe_max, "gap", "is too small for the bird")
        self._require(self.bird_top <= self.bird_bottom, "bird_top", "is below game.bird_bottom")
        self._require(0 <= self.floor_margin < self.height, "floor_margin", "is off the field")
        self._require(abs(u.ceiling) < u.height, "origin", "is off the field (game.height)")
        self._require(
            u.ceiling <= u.start_y <= u.floor, "start_y", "is outside the field (game.height)"
        )
        self._require(
            u.ceiling <= u.bird_x < u.ceiling + u.width, "bird_x", "is off the field (game.width)"
        )
        for side in ("bird_front", "bird_back"):
            inside = 0 <= self.bird_x + getattr(self, side) - self.origin <= self.width
            self._require(inside, side, "puts the bird off the field")
        self._require(u.gravity <= u.height, "gravity", "crosses the field in one step")
        self._require(-u.flap_speed <= u.height, "flap_speed", "crosses the field in one step")
        self._require(u.gap_choices > 0, "gap_top_max", "is less than game.gap_top_min")
        self._require(
            u.gap_top_min + u.safe_max >= u.ceiling, "gap_top_min", "puts a gap above the field"
        )
        self._require(
            lowest_gap_top + u.safe_min <= u.floor,
            "gap_top_max",
            "puts a gap below the floor (game.height)",
        )
        self._require(
            u.danger_min - 1 <= u.score_x <= u.danger_max,
            "pipe_width",
            "doesn't fit game.bird_front and game.bird_back: pipes would score away from the bird",
        )
        self._require(u.pipe_speed <= danger, "pipe_speed", "lets pipes jump over the bird")
        self._require(
            u.spacing >= max(danger + u.pipe_speed, u.pipe_width),
            "pipe_spacing",
            "is too small for game.pipe_width: the bird would never be out of a pipe",
        )
        self._require(
            u.width <= MAX_PIPES_IN_FIELD * u.spacing,
            "width",
            f"holds more than {MAX_PIPES_IN_FIELD} pipes (game.pipe_spacing)",
        )
        self._require(u.first_pipe_x > u.danger_max, "first_pipe_x", "is not ahead of the bird")

    def _require(self, holds: bool, key: str, complaint: str) -> None:
        if not holds:
            raise BadInput(f"game.{key}={dump(getattr(self, key))} {complaint}")
