"""The maze, against steps of Kheperax."""

import numpy as np
import pytest
import torch
from conftest import DATA, config, play

import flappy as api
from flappy.networks import Actions

THEIRS = {name: torch.tensor(v) for name, v in np.load(DATA / "kheperax/steps.npz").items()}


def test_every_state_matches_kheperaxs_and_some_robots_freeze():
    game, (robots, steps, _) = config("game=maze").game, THEIRS["pose"].shape
    state, pose = game.reset(api.Courses.test(1), robots), THEIRS["pose"]
    for step in range(steps):
        torch.testing.assert_close(
            torch.cat([state.x, state.y], 1), pose[:, step, :2], rtol=0, atol=1e-4
        )
        torch.testing.assert_close(
            game.observe(state)[:, 0], THEIRS["seen"][:, step], rtol=0, atol=1e-3
        )
        state = game.step(state, game.act(state, THEIRS["action"][:, step, None]))
    assert (THEIRS["seen"][:, -1, 3:] > 0).any(0).all()

    listed = Actions(THEIRS["action"].clamp(-1, 1))
    outcome = play(game, listed, "fused", api.Courses.test(1), steps)
    torch.testing.assert_close(outcome.score[:, 0], THEIRS["reward"].sum(1))
    torch.testing.assert_close(outcome.counters["y"][:, 0], pose[:, -1, 1], rtol=0, atol=1e-4)


def test_a_target_costs_its_distance_and_ends_the_episode():
    game, ahead = config("game=maze", "game.target=[0.15, 0.31]").game, Actions(torch.ones(1, 9, 2))
    outcome = play(game, ahead, "tensor", api.Courses.test(1), 9)
    assert (outcome.cause, outcome.steps) == (api.WON, 5)
    assert outcome.score.item() == pytest.approx(-sum(0.16 - 0.025 * n for n in range(1, 6)))
