"""Match three: swap neighbouring gems. Lines of three vanish, the rest fall, and more may match."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

import flappy

MOVES = torch.tensor([[-1, 0], [1, 0], [0, -1], [0, 1], [0, 0], [0, 0]])
SWAPS = torch.tensor([[0, 0], [0, 0], [0, 0], [0, 0], [0, 1], [1, 0]])
LONGEST_CASCADE = 20


@dataclass(frozen=True)
class Boards(flappy.State):
    gems: Tensor  # [P, E, size, size]: colours
    cursor: Tensor  # [P, E, 2]: row, column
    refills: Tensor
    cleared: Tensor


def matches(gems: Tensor) -> Tensor:
    """Which gems are in a line of three or more."""
    found = torch.zeros_like(gems, dtype=torch.bool)
    across = (gems[..., :-2] == gems[..., 1:-1]) & (gems[..., 1:-1] == gems[..., 2:])
    down = (gems[..., :-2, :] == gems[..., 1:-1, :]) & (gems[..., 1:-1, :] == gems[..., 2:, :])
    length = gems.shape[-1] - 2
    for shift in range(3):
        found[..., shift : shift + length] |= across
        found[..., shift : shift + length, :] |= down
    return found


@flappy.register("gems")
@dataclass(frozen=True)
class Gems(flappy.Game[Boards]):
    size: int
    colours: int

    causes = ()
    actions = ("up", "down", "left", "right", "swap_right", "swap_down")
    observation_shape = (3 * 25,)

    def reset(self, courses: flappy.Courses, population_size: int) -> Boards:
        count, device = len(courses), courses.seeds.device
        cell = torch.arange(self.size**2, device=device).view(self.size, self.size)
        gems = courses.draw(torch.arange(count, device=device)[:, None, None], cell, self.colours)
        cursor = torch.full((count, 2), self.size // 2, device=device)
        return Boards.start(
            courses, population_size, gems=gems, cursor=cursor, refills=0, cleared=0
        )

    def observe(self, state: Boards) -> Tensor:
        """Which of the 5 x 5 gems around the cursor are like each of the three that it can swap."""
        padded = F.pad(state.gems, (2, 2, 2, 2), value=-1)
        span = torch.arange(5, device=padded.device)
        rows = state.cursor[..., 0, None, None] + span[:, None]
        columns = state.cursor[..., 1, None, None] + span
        window = padded.flatten(-2).gather(-1, (rows * (self.size + 4) + columns).flatten(-2))
        alike = window[..., [12, 13, 17], None] == window.unsqueeze(-2)
        return alike.flatten(-2).float()

    def step(self, state: Boards, action: Tensor) -> Boards:
        device = action.device
        cursor = (state.cursor + MOVES.to(device)[action]) % self.size
        other = (cursor + SWAPS.to(device)[action]).clamp(max=self.size - 1)
        pair = torch.stack([cursor, other], dim=-2)
        pair = pair[..., 0] * self.size + pair[..., 1]
        flat = state.gems.flatten(-2)
        gems = flat.scatter(-1, pair, flat.gather(-1, pair.flip(-1))).view_as(state.gems)

        cell = torch.arange(self.size**2, device=device).view(self.size, self.size)
        refills, cleared = state.refills, state.cleared
        for _ in range(LONGEST_CASCADE):
            gone = matches(gems)
            if not gone.any():
                break
            count = gone.sum((-2, -1), dtype=torch.int32)
            refills, cleared = refills + (count > 0), cleared + count
            counter = refills[..., None, None] * self.size**2 + cell
            new = state.courses.draw(state.course[..., None, None], counter, self.colours)
            order = torch.sort((~gone).int(), dim=-2, stable=True).indices  # the gaps rise
            gems = torch.where(gone, new, gems).gather(-2, order)

        cause = torch.full_like(state.cause, flappy.ALIVE)
        return state.advanced(
            gems=gems, cursor=cursor, refills=refills, cleared=cleared, cause=cause
        )

    def outcome(self, state: Boards) -> flappy.Outcome:
        return flappy.Outcome(state.cleared, state.steps, state.cause, counters={})
