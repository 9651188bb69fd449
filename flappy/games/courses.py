"""Courses: endless, repeatable streams of random draws.

Draw k of a course is an integer hash of (its seed, k), so no device, engine, batch size or thread
count can change it. A course may also script its first draws.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from flappy.system import seeds
from flappy.system.draws import random_draw

# Each use has a range of seeds to itself, so the three never share a course.
MAX_TEST_SEED = 2**60
_VALIDATION_SEEDS = 2 * 2**60
_TRAINING_SEEDS = 4 * 2**60

UNSCRIPTED = -1

Whole = int | Tensor


@dataclass(frozen=True)
class Courses:
    seeds: Tensor  # [E] int64
    script: Tensor  # [E, K] int64: the first draws, or UNSCRIPTED

    @staticmethod
    def test(count: int, first: int = 0) -> "Courses":
        return Courses._numbered(first, count)

    @staticmethod
    def validation(count: int, seed: int) -> "Courses":
        return Courses._numbered(_VALIDATION_SEEDS + seeds.derive(seed, "validation"), count)

    @staticmethod
    def training(count: int, seed: int, generation: int) -> "Courses":
        first = _TRAINING_SEEDS + seeds.derive(seed, "training", generation)
        return Courses._numbered(first, count)

    @staticmethod
    def _numbered(first: int, count: int) -> "Courses":
        return Courses(first + torch.arange(count), torch.zeros(count, 0, dtype=torch.int64))

    def scripted(self, scripts: Sequence[Sequence[int]]) -> "Courses":
        """These courses, the first `len(scripts)` of them beginning with the given draws."""
        script = torch.full((len(self), max(map(len, scripts), default=0)), UNSCRIPTED)
        for course, draws in enumerate(scripts):
            script[course, : len(draws)] = torch.tensor(draws, dtype=torch.int64)
        return Courses(self.seeds, script)

    def __len__(self) -> int:
        return len(self.seeds)

    def __getitem__(self, part: slice | Tensor) -> "Courses":
        return Courses(self.seeds[part], self.script[part])

    def to(self, device: torch.device) -> "Courses":
        return Courses(self.seeds.to(device), self.script.to(device))

    def reset_seeds(self) -> list[int]:
        """A seed for Gymnasium's `reset`, for each. Many environments take only 32 bits.

        A test course's is its own number, and the other two kinds have ranges above 2**30.
        """
        ranges = [
            (_TRAINING_SEEDS, 3 * 2**29, 2**29),
            (_VALIDATION_SEEDS, 2**30, 2**29),
            (0, 0, 2**30),
        ]
        return [
            next(first + seed % size for least, first, size in ranges if seed >= least)
            for seed in self.seeds.tolist()
        ]

    def draw(self, course: Whole, counter: Whole, choices: Whole, low: Whole = 0) -> Tensor:
        """Draw number `counter` of course number `course`, from `low` up. All four broadcast."""
        course, counter = (
            torch.as_tensor(given, device=self.seeds.device) for given in (course, counter)
        )
        drawn = random_draw(self.seeds[course], counter.long(), choices)
        if self.script.shape[1]:
            scripted = self.scripted_draw(course, counter)
            drawn = torch.where(scripted == UNSCRIPTED, drawn, (scripted - low) % choices)
        return low + drawn

    def scripted_draw(self, course: Tensor, counter: Tensor) -> Tensor:
        """What the script holds there, or UNSCRIPTED."""
        script = torch.nn.functional.pad(self.script, (0, 1), value=UNSCRIPTED)
        return script[course, counter.clamp(-1, self.script.shape[1])]
