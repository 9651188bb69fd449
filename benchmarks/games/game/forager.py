"""Forager: steer round a field, eat before starving, and keep away from a wolf."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

import flappy

STARVED, CAUGHT = 1, 2


@dataclass(frozen=True)
class Field(flappy.State):
    position: Tensor  # [P, E, 2], from -1 to 1
    heading: Tensor  # [P, E], in radians
    wolf: Tensor  # [P, E, 2]
    food: Tensor  # [P, E, foods, 2]
    energy: Tensor  # [P, E]
    eaten: Tensor  # [P, E]


def place(courses: flappy.Courses, course: Tensor, number: Tensor) -> Tensor:
    """Where the course's food of that number grows."""
    draws = [courses.draw(course, 2 * number + axis, 1001) for axis in range(2)]
    return torch.stack(draws, dim=-1) / 500 - 1


@flappy.register("forager")
@dataclass(frozen=True)
class Forager(flappy.Game[Field]):
    foods: int
    speed: float
    wolf_speed: float
    turn: float
    reach: float
    hunger: float

    causes = ("starved", "caught")
    actions = ("left", "straight", "right")
    observation_shape = (7,)

    def reset(self, courses: flappy.Courses, population_size: int) -> Field:
        device = courses.seeds.device
        course = torch.arange(len(courses), device=device)
        food = place(courses, course[:, None], torch.arange(self.foods, device=device))
        origin = food.new_zeros(len(courses), 2)
        body = {"position": origin, "heading": origin[:, 0], "energy": origin[:, 0] + 1}
        return Field.start(courses, population_size, wolf=origin - 1, food=food, eaten=0, **body)

    def observe(self, state: Field) -> Tensor:
        offsets = state.food - state.position.unsqueeze(2)
        nearest = torch.linalg.norm(offsets, dim=-1).argmin(dim=-1)
        food = offsets.gather(2, nearest[..., None, None].expand(-1, -1, 1, 2))
        seen = torch.cat([food, (state.wolf - state.position).unsqueeze(2)], dim=2)
        cos, sin = torch.cos(state.heading), torch.sin(state.heading)
        rotation = torch.stack([cos, sin, -sin, cos], dim=-1).unflatten(-1, (2, 2))
        own = torch.einsum("peij,pekj->peki", rotation, seen)
        bearing = torch.atan2(own[..., 1], own[..., 0]) / math.pi
        distance = own.norm(dim=-1)
        return torch.cat([bearing, distance, torch.exp(-4 * distance), state.energy[..., None]], -1)

    def step(self, state: Field, action: Tensor) -> Field:
        heading = torch.remainder(state.heading + (1 - action) * self.turn, 2 * math.pi)
        forward = torch.stack([heading.cos(), heading.sin()], dim=-1)
        position = (state.position + self.speed * forward).clamp(-1, 1)
        chase = torch.nn.functional.normalize(position - state.wolf, dim=-1)
        wolf = state.wolf + self.wolf_speed * chase

        bitten = (state.food - position.unsqueeze(2)).pow(2).sum(-1).sqrt() < self.reach
        number = self.foods + state.eaten[..., None] + bitten.cumsum(-1) - 1
        fresh = place(state.courses, state.course[..., None], number)
        food = torch.where(bitten[..., None], fresh, state.food)
        meals = bitten.sum(-1)
        energy = (state.energy - self.hunger + 0.4 * meals).clamp(max=1)

        cause = torch.where(energy <= 0, STARVED, flappy.ALIVE)
        cause = cause.masked_fill(torch.hypot(*(wolf - position).unbind(-1)) < self.reach, CAUGHT)
        body = {"position": position, "heading": heading, "energy": energy}
        return state.advanced(wolf=wolf, food=food, eaten=state.eaten + meals, cause=cause, **body)

    def outcome(self, state: Field) -> flappy.Outcome:
        return flappy.Outcome(state.eaten, state.steps, state.cause, counters={})
