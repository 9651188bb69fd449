"""Sheepdog: drive a flock into its pen. Sheep keep together, avoid crowding, and flee the dog."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

import flappy

PEN, PEN_RADIUS = torch.tensor([0.8, 0.8]), 0.2  # the field is 1 by 1
SHEEP_SPEED, DOG_SPEED = 0.012, 0.025
NEAREST = 4  # sheep that the dog sees one by one


@dataclass(frozen=True)
class Fields(flappy.State):
    sheep: Tensor  # [P, E, N, 2]
    velocity: Tensor  # [P, E, N, 2]
    dog: Tensor  # [P, E, 2]
    reward: Tensor


@flappy.register("sheepdog")
@dataclass(frozen=True)
class Sheepdog(flappy.Game[Fields]):
    flock: int
    sight: float  # how far a sheep sees other sheep
    fear: float  # and the dog

    causes = ()
    actions = ("x", "y")
    action_bounds = ((-1, 1), (-1, 1))
    observation_shape = (7 + 2 * NEAREST,)

    def reset(self, courses: flappy.Courses, population_size: int) -> Fields:
        count, device = len(courses), courses.seeds.device
        course = torch.arange(count, device=device)[:, None, None]
        counter = torch.arange(2 * self.flock, device=device).view(self.flock, 2)
        sheep = 0.15 + 0.5 * courses.draw(course, counter, 10_000) / 10_000
        still, dog = torch.zeros_like(sheep), torch.full((count, 2), 0.05, device=device)
        return Fields.start(
            courses, population_size, sheep=sheep, velocity=still, dog=dog, reward=0.0
        )

    def observe(self, state: Fields) -> Tensor:
        centre = state.sheep.mean(-2)
        spread = state.sheep.std(-2).norm(dim=-1, keepdim=True)
        seen = state.sheep - state.dog.unsqueeze(-2)
        nearest = seen.norm(dim=-1).topk(NEAREST, largest=False).indices
        near = torch.take_along_dim(seen, nearest.unsqueeze(-1), dim=-2).flatten(-2)
        to_pen = PEN.to(centre.device) - centre
        return torch.cat([state.dog, centre - state.dog, to_pen, spread, near], dim=-1)

    def step(self, state: Fields, action: Tensor) -> Fields:
        dog = (state.dog + DOG_SPEED * action).clamp(0, 1)
        apart = state.sheep.unsqueeze(-2) - state.sheep.unsqueeze(-3)  # [P, E, N, N, 2]
        distance = apart.norm(dim=-1)
        others = ~torch.eye(self.flock, dtype=torch.bool, device=dog.device)
        neighbours = ((distance < self.sight) & others).float()
        weights = neighbours / neighbours.sum(-1, keepdim=True).clamp(min=1)

        cohesion = -(weights.unsqueeze(-1) * apart).sum(-2)
        alignment = weights @ state.velocity
        separation = (apart * torch.exp(-distance / 0.02).unsqueeze(-1)).sum(-2)
        away = state.sheep - dog.unsqueeze(-2)
        panic = F.relu(1 - away.norm(dim=-1, keepdim=True) / self.fear)
        flight = panic * F.normalize(away, dim=-1)

        velocity = 0.6 * state.velocity + 0.25 * alignment
        velocity = velocity + 0.01 * cohesion + 0.1 * separation + 0.01 * flight
        speed = velocity.norm(dim=-1, keepdim=True)
        velocity = velocity * (SHEEP_SPEED / speed.clamp(min=SHEEP_SPEED))
        sheep = (state.sheep + velocity).clamp(0, 1)

        from_pen = (sheep - PEN.to(dog.device)).norm(dim=-1)
        cause = torch.where((from_pen < PEN_RADIUS).all(-1), flappy.WON, flappy.ALIVE)
        reward = state.reward - from_pen.mean(-1)
        return state.advanced(sheep=sheep, velocity=velocity, dog=dog, reward=reward, cause=cause)

    def outcome(self, state: Fields) -> flappy.Outcome:
        return flappy.Outcome(state.reward, state.steps, state.cause, counters={})
