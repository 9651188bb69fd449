"""T-Rex as tensor operations: Chromium's engine at exactly 60 frames a second, in integers.

y points down, and a position is a top left corner. The action is the key held during the frame.
"""

from dataclasses import dataclass, field

import torch
from torch import Tensor, where

from flappy.games import Courses
from flappy.games.state import ALIVE, Outcome, State, constant, maybe_any
from flappy.games.trex import settings as c
from flappy.games.trex import shapes, view
from flappy.games.trex.settings import BOX, COUNT, DUCK, HEIGHT, JUMP, KIND, OFFSET, WIDTH, X, Y
from flappy.games.trex.shapes import BIRD, DINO_BOX, DINO_X, GROUND_Y, LARGE_CACTUS, REACH


@dataclass(frozen=True)
class TrexState(State):
    y: Tensor  # all int32
    velocity: Tensor
    pace: Tensor
    jumping: Tensor
    ducking: Tensor
    dropping: Tensor  # the fast drop
    risen: Tensor  # high enough for a release to cut the jump short
    previous: Tensor  # the last frame's action
    obstacles: Tensor  # [P, E, SLOTS, COLUMNS]
    spawned: Tensor
    gap: Tensor  # after the newest obstacle
    last_kind: Tensor
    banned_kind: Tensor  # no kind comes three times in a row
    past: Tensor | None = field(default=None, kw_only=True)  # the obstacles' earlier boxes


@dataclass(frozen=True)
class TrexRules(c.TrexSettings[TrexState]):
    causes = ("small_cactus", "large_cactus", "bird")
    actions = ("run", "jump", "duck")

    def reset(self, courses: Courses, population_size: int) -> TrexState:
        flags = ("jumping", "ducking", "dropping", "risen")
        zeros = (*flags, "velocity", "previous", "spawned", "gap")
        obstacles = courses.seeds.new_zeros(len(courses), c.SLOTS, c.COLUMNS, dtype=torch.int32)
        past = obstacles[:, None, :, :BOX].repeat(
            1, self.frame_stack.frames * self.frame_stack.apart, 1, 1
        )
        return TrexState.start(
            courses,
            population_size,
            y=GROUND_Y,
            pace=c.FULL_PACE,
            obstacles=obstacles,
            last_kind=c.NO_KIND,
            banned_kind=c.NO_KIND,
            **dict.fromkeys(zeros, 0),
            **({"past": past} if past.numel() else {}),
        )

    def speed(self, state: TrexState) -> Tensor:
        first, top = self.speeds
        return (first + state.steps).clamp(max=top)

    def act(self, state: TrexState, logits: Tensor) -> Tensor:
        """With one logit, a network's jump key is held until the dino lands."""
        return where(self.choosing(state), super().act(state, logits), JUMP)

    def choosing(self, state: TrexState) -> Tensor:
        return (state.cause == ALIVE) & ((state.jumping == 0) | (self.logits > 1))

    def step(self, state: TrexState, action: Tensor) -> TrexState:
        speed = self.speed(state)
        low = (speed >= c.ROUNDS_DOWN_FROM).int()
        dino, course = _move_dino(state, action, speed - low), _move_obstacles(state, speed, low)
        cause = _crash(course["obstacles"][..., 0, :], dino["y"], dino["ducking"])
        if state.past is not None:
            course["past"] = self.frame_stack.push(state.past, state.obstacles[..., :BOX])
        return state.advanced(cause=cause, **dino, **course)

    def observe(self, state: TrexState) -> Tensor:
        if self.observation == "view":
            earlier = () if state.past is None else self.frame_stack.shown(state.past).unbind(2)
            return torch.stack([view.draw(self, now) for now in (state.obstacles, *earlier)], dim=2)
        classic = self.observation == "classic"
        nearest, following = ahead(state, until_cleared=not classic)
        distance, width, height, clearance = sizes(nearest)
        values = [self.speed(state) * (1 / 1000), distance, width, height]
        if classic:
            values.append(clearance > c.OVERHEAD)
        else:
            values += [
                clearance,
                nearest[..., OFFSET] * (1 / 1000),
                sizes(following)[0],
                GROUND_Y - state.y,
                state.velocity * (1 / 10_000),
                state.jumping,
            ]
        # Products, since devices differ in how they divide by a constant.
        scaled = zip(values, self.observation_units, strict=True)
        return torch.stack([value * (1 / unit) for value, unit in scaled], dim=-1)

    def outcome(self, state: TrexState) -> Outcome:
        steps = state.steps.long()
        distance = self.distance(steps - (state.cause != ALIVE).long())  # a crash stops the dino
        score = (-(-distance // 1000) + 20) // 40
        hit = state.obstacles[..., 0, :]
        counters = {"obstacle_count": hit[..., COUNT], "obstacle_y": hit[..., Y]}
        return Outcome(score, steps, state.cause, counters)

    def distance(self, frames: Tensor) -> Tensor:
        """How far a dino has run after this many frames, in 1/1000 pixel."""
        first, top = self.speeds
        rising = frames.clamp(max=top - first)
        return rising * first + rising * (rising - 1) // 2 + (frames - rising) * top


def ahead(state: TrexState, until_cleared: bool) -> tuple[Tensor, ...]:
    """The rows [P, E, COLUMNS] of the nearest obstacle ahead of the dino, and of the one after it.

    An obstacle is ahead until its front reaches the dino's back, or until all of it has cleared.
    """
    oldest = state.obstacles[..., 0, :]  # they are so far apart that no other can be behind
    edge = oldest[..., X] + oldest[..., WIDTH] if until_cleared else oldest[..., X]
    passed = ((oldest[..., WIDTH] > 0) & (edge <= DINO_X))[..., None, None]
    return where(passed, state.obstacles[..., 1:3, :], state.obstacles[..., :2, :]).unbind(-2)


def sizes(obstacle: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """An obstacle's distance, width and height, and the room under it. Its row may be empty."""
    there, (far, wide, high) = obstacle[..., WIDTH] > 0, c.NOTHING_AHEAD
    return (
        where(there, obstacle[..., X] - DINO_X, far),
        where(there, obstacle[..., WIDTH], wide),
        where(there, obstacle[..., HEIGHT], high),
        where(there, c.HORIZON - obstacle[..., Y] - obstacle[..., HEIGHT], 0),
    )


def _move_dino(state: TrexState, action: Tensor, speed: Tensor) -> dict[str, Tensor]:
    y, velocity, pace = state.y, state.velocity, state.pace
    jumping, ducking = state.jumping > 0, state.ducking > 0
    dropping, risen = state.dropping > 0, state.risen > 0

    # Letting go of a key.
    cut = (state.previous == JUMP) & (action != JUMP) & risen
    velocity = where(cut, velocity.clamp(min=c.CUT_VELOCITY), velocity)
    rising = (state.previous == DUCK) & (action != DUCK)
    pace = where(rising & jumping & ducking, 3, pace)
    dropping, ducking = dropping & ~rising, ducking & ~rising

    # Pressing one.
    leap = (action == JUMP) & ~jumping
    drop = (action == DUCK) & jumping & (state.previous != DUCK)
    ducking |= (action == DUCK) & ~jumping
    jumping, risen, dropping = jumping | leap, risen & ~leap, dropping | drop
    velocity = where(leap, c.JUMP_VELOCITY - speed, velocity)
    velocity, pace = where(drop, c.DROP_VELOCITY, velocity), where(leap, c.FULL_PACE, pace)

    # Flying.
    y = y + jumping * ((where(dropping, 3 * velocity, velocity) * pace + 75_000) // 150_000)
    velocity = velocity + jumping * pace * c.GRAVITY
    risen |= y < c.RISEN_Y
    velocity = where(y < c.TOP_Y, velocity.clamp(min=c.CUT_VELOCITY), velocity)

    # Landing. A fast drop that ends exactly on the ground ducks there, but is still a jump.
    landed, grazed = y > GROUND_Y, jumping & dropping & (y == GROUND_Y)
    return {
        "y": y.clamp(max=GROUND_Y),
        "velocity": velocity * ~landed,
        "pace": where(grazed, 2, pace),
        "jumping": jumping & ~landed,
        "ducking": where(landed, dropping, ducking | grazed),
        "dropping": dropping & ~landed & ~grazed,
        "risen": risen,
        "previous": action,
    }


def _move_obstacles(state: TrexState, speed: Tensor, low: Tensor) -> dict[str, Tensor]:
    obstacles = state.obstacles.clone()
    x, width = obstacles[..., X], obstacles[..., WIDTH]  # views, which follow each change
    own_speeds = ((speed - low)[..., None] + obstacles[..., OFFSET]).clamp(min=0)
    x -= (width > 0) * (own_speeds // 1000)
    end = (x + width).amax(-1)  # where the newest one ends
    if maybe_any(gone := (width[..., 0] > 0) & (x[..., 0] + width[..., 0] <= 0)):
        shifted = torch.nn.functional.pad(obstacles[..., 1:, :], (0, 0, 0, 1))
        obstacles.copy_(where(gone[..., None, None], shifted, obstacles))

    begun = state.steps + 1 >= c.FIRST_OBSTACLE_FRAME
    due = where(width[..., 0] == 0, begun, end + state.gap < c.FIELD_WIDTH) & (state.cause == ALIVE)
    if not maybe_any(due):
        return {"obstacles": obstacles}

    obstacle, gap = _next_obstacle(state, speed, low)
    live = (width > 0).sum(-1, keepdim=True)
    slot = due[..., None] & (torch.arange(c.SLOTS, device=due.device) == live)
    kind = obstacle[..., KIND]
    return {
        "obstacles": where(slot[..., None], obstacle[..., None, :], obstacles),
        "spawned": state.spawned + due,
        "gap": where(due, gap, state.gap),
        "last_kind": where(due, kind, state.last_kind),
        "banned_kind": where(due, where(kind == state.last_kind, kind, -1), state.banned_kind),
    }


def _next_obstacle(state: TrexState, speed: Tensor, low: Tensor) -> tuple[Tensor, Tensor]:
    """Its row [P, E, COLUMNS], and the gap after it."""

    def draw(number: int, choices: Tensor | int, least: Tensor | int = 0) -> Tensor:
        return state.courses.draw(state.course, c.DRAWS * state.spawned + number, choices, least)

    def look_up(table: tuple[int, ...], index: Tensor) -> Tensor:
        return constant(table, index.device)[index]

    banning = state.banned_kind != c.NO_KIND
    kind = draw(0, 2 + (speed >= c.BIRDS_FROM).long() - banning.long())
    kind += banning & (kind >= state.banned_kind)
    bird = kind == BIRD
    alone = bird | ((kind == LARGE_CACTUS) & (speed < c.LARGE_GROUPS_FROM))
    count = draw(1, where(alone, 1, 3), 1)
    y = look_up(shapes.CACTUS_YS + shapes.BIRD_YS, kind + bird * draw(2, 3))
    offset = bird * (2 * draw(3, 2) - 1) * c.BIRD_OFFSET

    unit, height = look_up(shapes.UNIT_WIDTHS, kind), look_up(shapes.HEIGHTS, kind)
    least = (count * unit * speed + 500 - low) // 1000 + look_up(shapes.BASE_GAPS, kind)
    gap = draw(4, (least + 1) // 2 + 1, least)
    row = [c.FIELD_WIDTH + unit, y, count * unit, height, kind, count, offset]
    return torch.stack(row, dim=-1).int(), gap


def _crash(oldest: Tensor, y: Tensor, ducking: Tensor) -> Tensor:
    """The cause of death, or ALIVE. Only the oldest obstacle [P, E, COLUMNS] can be in reach."""
    across, down = oldest[..., X] - DINO_X, oldest[..., Y] - y
    near = (across < DINO_BOX[0]) & (across + oldest[..., WIDTH] > 0) & (down < DINO_BOX[1])
    if not maybe_any(near):
        return torch.full_like(y, ALIVE)
    across, down = (away.clamp(-REACH, REACH) + REACH for away in (across, down))
    place = (ducking.int(), oldest[..., KIND], oldest[..., COUNT] - 1, across, down)
    return (near & shapes.hits(y.device)[place]) * (oldest[..., KIND] + 1)
