"""Slime Volleyball, against steps of the original."""

import gzip
import json
from dataclasses import replace

import torch
from conftest import DATA, config

import flappy as api
from flappy.games.volley.game import Volley
from flappy.games.volley.rules import Disc

STEPS = json.loads(gzip.decompress((DATA / "volley/steps.json.gz").read_bytes()))["transitions"]


def column(key):
    return torch.tensor([[step[key] or [0, 0] if key == "serve" else step[key] for step in STEPS]],
                        dtype=torch.float64)  # fmt: skip


def as_state(game, numbers):
    ball, left, right = numbers[..., :12].split(4, -1)
    slimes = torch.stack([right, left * torch.tensor([-1, 1, -1, 1])], 2)
    return replace(
        game.reset(api.Courses.test(len(STEPS)), 1),
        ball=ball,
        slimes=slimes,
        shown=torch.cat([ball[:, :, None], slimes], 2),
        points=5 - numbers[..., 12:14].int(),  # the right one has the points that the left has lost
        delay=numbers[..., 14].int(),
        steps=numbers[..., 15].int(),
    )


def test_every_reference_step_is_matched_in_float64(monkeypatch):
    game, (vx, vy) = config("game=volley").game, column("serve").unbind(-1)
    before, after = as_state(game, column("before")), as_state(game, column("after"))
    monkeypatch.setattr(Volley, "serve", lambda *_: Disc(0 * vx, 0 * vx + 12, vx, vy))
    state = game.step(before, torch.stack([column("action_right"), column("action_left")], 2))
    for name in ("ball", "slimes", "points", "delay", "steps"):
        torch.testing.assert_close(getattr(state, name), getattr(after, name), rtol=0, atol=1e-11)
    seen = torch.stack([column("obs_right"), column("obs_left")], 2)
    torch.testing.assert_close(game.observe(state), seen, rtol=0, atol=1e-11)
    assert torch.equal(game.outcome(state).score - game.outcome(before).score, column("reward"))
    done = (state.cause > 0) | (state.steps >= game.default_max_steps)
    assert torch.equal(done, column("done") > 0)


def test_serves_are_spread_as_the_originals_and_differ_from_rally_to_rally():
    game, courses = config("game=volley").game, api.Courses.test(4000)
    api.check_game(game, 80, thorough=False)
    first, second = (game.serve(courses, torch.arange(4000), torch.tensor(n)) for n in (0, 1))
    quartiles = torch.stack([first.vx, first.vy]).quantile(torch.linspace(0, 1, 5), 1).T
    expected = torch.stack([torch.linspace(-20, 20, 5), torch.linspace(10, 25, 5)])
    torch.testing.assert_close(quartiles, expected, rtol=0, atol=0.7)
    assert torch.stack([first.vx, first.vy, second.vx]).corrcoef().triu(1).abs().max() < 0.06
