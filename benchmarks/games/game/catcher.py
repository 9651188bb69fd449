"""Catcher: move a basket under falling fruit and away from falling bombs."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

import flappy

BOMBED, DROPPED = 1, 2
EMPTY, FRUIT, BOMB = 0, 1, 2


@dataclass(frozen=True)
class Boards(flappy.State):
    board: Tensor  # [P, E, rows, columns]: EMPTY, FRUIT or BOMB
    basket: Tensor  # [P, E]: a column of the bottom row
    caught: Tensor  # [P, E]
    lives: Tensor  # [P, E]


@flappy.register("catcher")
@dataclass(frozen=True)
class Catcher(flappy.Game[Boards]):
    rows: int
    columns: int
    drop_every: int
    lives: int

    causes = ("bombed", "dropped")
    actions = ("left", "stay", "right")

    @property
    def observation_shape(self) -> tuple[int, int, int]:
        return (3, self.rows, self.columns)

    def reset(self, courses: flappy.Courses, population_size: int) -> Boards:
        shape = (len(courses), self.rows, self.columns)
        board = torch.zeros(shape, dtype=torch.long, device=courses.seeds.device)
        counts = {"basket": self.columns // 2, "caught": 0, "lives": self.lives}
        return Boards.start(courses, population_size, board=board, **counts)

    def observe(self, state: Boards) -> Tensor:
        shape = (*state.basket.shape, *self.observation_shape)
        picture = torch.zeros(shape, device=state.board.device)
        picture[:, :, 0] = state.board == FRUIT
        picture[:, :, 1] = state.board == BOMB
        picture[:, :, 2, -1] = F.one_hot(state.basket.long(), self.columns)
        return picture

    def step(self, state: Boards, action: Tensor) -> Boards:
        basket = (state.basket + action - 1).clamp(0, self.columns - 1)
        board = torch.roll(state.board, shifts=1, dims=-2)
        board[..., 0, :] = EMPTY
        if state.time % self.drop_every == 0:
            number = torch.full_like(state.course, state.time // self.drop_every)
            column = state.courses.draw(state.course, 2 * number, self.columns)
            is_bomb = state.courses.draw(state.course, 2 * number + 1, 4) == 0
            thing = torch.where(is_bomb, BOMB, FRUIT)
            board[..., 0, :].scatter_(-1, column.unsqueeze(-1), thing.unsqueeze(-1))

        bottom = board[..., -1, :]
        landed = bottom.gather(-1, basket.unsqueeze(-1)).squeeze(-1)
        missed = (bottom == FRUIT).any(dim=-1) & (landed != FRUIT)
        lives = state.lives - missed.long()
        cause = torch.where(lives <= 0, DROPPED, flappy.ALIVE)
        cause = torch.where(landed == BOMB, BOMBED, cause)
        caught = state.caught + (landed == FRUIT)
        return state.advanced(board=board, basket=basket, caught=caught, lives=lives, cause=cause)

    def outcome(self, state: Boards) -> flappy.Outcome:
        return flappy.Outcome(state.caught, state.steps, state.cause, {"lives": state.lives})
