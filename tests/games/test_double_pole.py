import math

import numpy as np
import pytest
import torch
from conftest import config
from scipy.integrate import solve_ivp

from flappy.games import ALIVE, Courses


def rates(time, motion, force):
    """Wieland's equations, in float64."""
    pushes, masses, leans = [], [], []
    for half, mass, angle, spin in zip(
        (0.5, 0.05), (0.1, 0.01), motion[1:3], motion[4:], strict=True
    ):
        leans.append(0.000002 * spin / (mass * half) - 9.8 * math.sin(angle))
        pushes.append(
            mass * half * spin**2 * math.sin(angle) + 0.75 * mass * math.cos(angle) * leans[-1]
        )
        masses.append(mass * (1 - 0.75 * math.cos(angle) ** 2))
    cart = (force + sum(pushes)) / (1 + sum(masses))
    poles = zip((0.5, 0.05), motion[1:3], leans, strict=True)
    return [
        *motion[3:],
        cart,
        *(-0.75 * (cart * math.cos(a) + lean) / half for half, a, lean in poles),
    ]


def test_each_step_follows_the_equations_until_a_pole_falls():
    game, generator = config("game=double_pole").game, torch.Generator().manual_seed(0)
    state = game.reset(Courses.test(6), 1)
    while (alive := state.cause[0] == ALIVE).any():
        push = 2 * torch.rand(1, 6, 1, generator=generator) - 1
        before, state = state.motion[0].tolist(), game.step(state, push)
        for e in alive.nonzero()[:, 0].tolist():
            force = (10 * float(push[0, e]),)
            end = solve_ivp(rates, (0, 0.02), before[e], args=force, rtol=1e-9, atol=1e-9).y[:, -1]
            assert state.motion[0, e].tolist() == pytest.approx(end, abs=1e-4)
            assert (state.cause[0, e] != ALIVE) == (np.abs(end[1:3]).max() > math.radians(36))
    assert torch.equal(game.outcome(state).score, state.steps.long())


def test_its_starts_and_what_a_network_sees():
    game, full = (
        config("game=double_pole", f"game.observation={o}").game for o in ("positions", "full")
    )
    state = game.reset(Courses.test(4000), 1)
    extremes = torch.tensor([1 / 2.4, 4.5 / 36, 0])
    for end in (game.observe(state)[0].amax(0), -game.observe(state)[0].amin(0)):
        assert torch.allclose(end, extremes, atol=1e-3)
    assert full.observation_shape == (6,) and not full.observe(state)[..., 3:].any()
