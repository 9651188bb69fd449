"""The `game` section of the config, and the numbers that the rules use."""

from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from typing import Annotated, Literal

from pydantic import Field

from flappy.errors import BadInput
from flappy.games import Game, view
from flappy.games.state import S

Speed = Annotated[Fraction, Field(ge=6, le=30)]

RUN, JUMP, DUCK = range(3)
FIELD_WIDTH, FIELD_HEIGHT = 600, 150
FIRST_OBSTACLE_FRAME = 181

# Speeds are in 1/1000 pixel a frame, and the dino's velocity in 1/10000.
LARGE_GROUPS_FROM, BIRDS_FROM = 7000, 8500
ROUNDS_DOWN_FROM = 9201  # Chromium's float speed is a hair too high before this, and low after
BIRD_OFFSET = 800
JUMP_VELOCITY, CUT_VELOCITY, DROP_VELOCITY, GRAVITY = -100_001, -50_000, 10_000, 400
FULL_PACE = 15  # the jump's clock, which two of Chromium's quirks slow down
RISEN_Y, TOP_Y = 63, 30  # above the first a jump can be cut short, and above the second it is

# The obstacles in the field are a queue of rows, oldest first. Empty rows have no width.
SLOTS, COLUMNS = 4, 7
X, Y, WIDTH, HEIGHT, KIND, COUNT, OFFSET = range(COLUMNS)
BOX = 4  # the first columns, which are all that a view shows
NO_KIND = -1
DRAWS = 5  # for each obstacle: kind, count, y, offset, gap

NOTHING_AHEAD = (600, 30, 40)  # the distance, width and height that are then observed
HORIZON = 140
OVERHEAD = 40  # an obstacle with more room than this under it passes over a running dino

# Each observed value, and what a 1 stands for.
_OBSTACLE: dict[str, float] = {"speed": 13, "distance": 600, "width": 75, "height": 50}
OBSERVATIONS: dict[str, dict[str, float]] = {
    "classic": {**_OBSTACLE, "altitude": 1},
    "lookahead": {
        **_OBSTACLE,
        "clearance": 50,
        "offset": BIRD_OFFSET / 1000,
        "next_distance": 600,
        "dino_height": 100,
        "velocity": 10,
        "jumping": 1,
    },
    "view": {},
}


@dataclass(frozen=True)
class TrexSettings(Game[S]):
    """conf/game/trex.yaml explains each value."""

    observation: Literal["classic", "lookahead", "view", "frame"]  # the last only to be refused
    start_speed: Speed
    top_speed: Speed
    _: KW_ONLY
    view_rows: view.Cells = 3
    view_columns: view.Cells = 12
    cell_height: view.CellSize = Fraction(27)
    cell_width: view.CellSize = Fraction(26)
    past_frames: view.PastFrames = 1
    steps_apart: view.StepsApart = 4

    observation_keys = ("observation", *view.KEYS)

    def __post_init__(self) -> None:
        if self.observation == "frame":
            raise BadInput("trex has no frame; its picture is game.observation=view")
        for key in ("start_speed", "top_speed"):
            if getattr(self, key) * 1000 % 1:
                raise BadInput(f"game.{key} takes at most three decimals")
        if self.start_speed > self.top_speed:
            raise BadInput("game.start_speed is more than game.top_speed")

    @property
    def speeds(self) -> tuple[int, int]:
        """The first and the top speed. Each frame adds 1."""
        return int(1000 * self.start_speed), int(1000 * self.top_speed)

    @property
    def logits(self) -> int:
        return 3 if self.observation == "lookahead" else 1

    @property
    def observation_names(self) -> tuple[str, ...]:
        return tuple(OBSERVATIONS[self.observation])

    @property
    def observation_units(self) -> tuple[float, ...]:
        return tuple(OBSERVATIONS[self.observation].values())

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return (
            self.frame_stack.shape if self.observation == "view" else (len(self.observation_names),)
        )

    @property
    def frame_stack(self) -> view.FrameStack:
        frames = self.past_frames * (self.observation == "view")
        return view.FrameStack((1, self.view_rows, self.view_columns), frames, self.steps_apart)
