"""Racer: drive round a track of 200 walls, by seven range finders.

flappy train --config-dir examples/racer game=racer
flappy replay --game-module examples/racer/game/racer.py
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

import flappy

CRASHED = 1  # 1 + an index into `causes`
POINTS, WIDTH, FIELD = 100, 8.0, 140.0  # of the centre line, of the road, of the picture; metres
RAYS = torch.linspace(-math.pi / 2, math.pi / 2, 7)  # from the car's heading


def make_track() -> tuple[Tensor, Tensor, Tensor]:
    """The centre line [POINTS, 2], its headings [POINTS], and the walls' ends [200, 2, 2]."""
    angle = torch.arange(POINTS) * 2 * math.pi / POINTS
    radius = 46 + 10 * torch.sin(3 * angle) + 5 * torch.cos(5 * angle)
    centre = radius[:, None] * torch.stack([angle.cos(), angle.sin()], dim=-1)
    dx, dy = (centre.roll(-1, 0) - centre.roll(1, 0)).unbind(-1)
    heading = torch.atan2(dy, dx)
    across = WIDTH / 2 * torch.stack([-heading.sin(), heading.cos()], dim=-1)
    sides = (centre + across, centre - across)
    return centre, heading, torch.cat([torch.stack([side, side.roll(-1, 0)], 1) for side in sides])


CENTRE, HEADING, WALLS = make_track()
# One outline along both walls, which leaves the infield as a hole.
ROAD = flappy.Polygon(tuple(map(tuple, (WALLS.flatten(0, 1) + FIELD / 2).tolist())), "#59616e")


def cross(a: Tensor, b: Tensor) -> Tensor:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


@dataclass(frozen=True)
class Cars(flappy.State):
    position: Tensor  # [P, E, 2]
    heading: Tensor
    speed: Tensor
    ranges: Tensor  # [P, E, 7]: how far each ray goes
    laps: Tensor


@flappy.register("racer")
@dataclass(frozen=True)
class Racer(flappy.Game[Cars]):
    top_speed: float  # each field is a key of racer.yaml
    acceleration: float
    grip: float
    car_radius: float
    sight: float

    causes = ("crashed",)
    actions = ("steering", "throttle")
    action_bounds = ((-1, 1), (-1, 1))
    observation_shape = (8,)
    observation_names = (*(f"ray_{number}" for number in range(7)), "speed")

    def cast(self, position: Tensor, heading: Tensor) -> Tensor:
        """The distance along each ray to the nearest wall, [..., 7]."""
        start, end = WALLS.to(position.device).unbind(1)
        angle = heading[..., None] + RAYS.to(position.device)
        ray = torch.stack([angle.cos(), angle.sin()], dim=-1)[..., None, :]  # [..., 7, 1, 2]
        wall, offset = end - start, start - position[..., None, None, :]  # [..., 1, 200, 2]
        slant = cross(ray, wall)
        distance, along = cross(offset, wall) / slant, cross(offset, ray) / slant
        hit = (distance >= 0) & (along >= 0) & (along <= 1)
        return torch.where(hit, distance, self.sight).amin(-1).clamp(max=self.sight)

    def reset(self, courses: flappy.Courses, population_size: int) -> Cars:
        device = courses.seeds.device
        course = torch.arange(len(courses), device=device)
        point, askew = courses.draw(course, 0, POINTS), (courses.draw(course, 1, 61) - 30) / 100
        position, heading = CENTRE.to(device)[point], HEADING.to(device)[point] + askew
        car = {"position": position, "heading": heading, "ranges": self.cast(position, heading)}
        return Cars.start(courses, population_size, **car, speed=0.0, laps=0.0)

    def observe(self, state: Cars) -> Tensor:
        return torch.cat([state.ranges / self.sight, state.speed[..., None] / self.top_speed], -1)

    def step(self, state: Cars, action: Tensor) -> Cars:
        steering, throttle = action.unbind(-1)
        seconds = float(self.step_seconds)
        speed = (state.speed + self.acceleration * throttle * seconds).clamp(0, self.top_speed)
        # The wheels allow a circle of 4 m, and at speed the tyres allow less.
        turning = torch.minimum(speed / 4, self.grip / speed.clamp(min=1))
        heading = state.heading + steering * turning * seconds
        forward = torch.stack([heading.cos(), heading.sin()], dim=-1)
        position = state.position + speed[..., None] * seconds * forward

        swept = torch.atan2(cross(state.position, position), (state.position * position).sum(-1))
        ranges = self.cast(position, heading)
        return state.advanced(
            position=position,
            heading=heading,
            speed=speed,
            ranges=ranges,
            laps=state.laps + swept / (2 * math.pi),  # the track goes round the origin
            cause=torch.where(ranges.amin(-1) < self.car_radius, CRASHED, flappy.ALIVE),
        )

    def outcome(self, state: Cars) -> flappy.Outcome:
        return flappy.Outcome(score=state.laps, steps=state.steps, cause=state.cause, counters={})

    # The rest is optional.

    def fate(self, cause: int) -> str:
        return ("still racing", "hit a wall")[cause]

    shares_a_field = True  # so `scene` draws every car

    def scene(self, state: Cars) -> flappy.Scene:
        """All the cars on the track, and what the leader sees."""
        places, headings = state.position[:, 0] + FIELD / 2, state.heading[:, 0]
        racing = state.steps[:, 0] == state.time
        leader = int(state.laps[:, 0].masked_fill(~racing, -math.inf).argmax())
        x, y = places[leader].tolist()
        shapes: list = [ROAD]
        for angle, reach in zip(headings[leader] + RAYS, state.ranges[leader, 0], strict=True):
            end = (x + reach * math.cos(angle), y + reach * math.sin(angle))
            shapes += [flappy.Line(x, y, *end, "#ffab5e", 0.2), flappy.Circle(*end, 0.6, "#ffab5e")]

        colours = ["#7cc4ff" if alive else "#f0402f" for alive in state.cause[:, 0] == flappy.ALIVE]
        colours[leader] = "#ffd21f" if state.cause[leader, 0] == flappy.ALIVE else "#f0402f"
        cars = list(zip(places.tolist(), headings.rad2deg().tolist(), colours, strict=True))
        for number in [*racing.nonzero()[:, 0].tolist(), leader]:
            (x, y), turn, colour = cars[number]
            shapes.append(flappy.Box(x - 1.8, y - 0.9, x + 1.8, y + 0.9, colour, turn=turn))
        laps = flappy.Text(FIELD / 2, FIELD / 2, f"{state.laps[leader, 0]:.2f} laps", "#f5f1e6")
        return flappy.Scene(FIELD, FIELD, [*shapes, laps], background="#1d3b2a")
