import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from conftest import ROOT, config
from torch import nn

import flappy as api

CARTPOLE = ROOT / "examples/cartpole"


@pytest.fixture
def cartpole():
    return api.configure(CARTPOLE, game="cartpole").game


@pytest.mark.parametrize(
    "job",
    ["game=flappy", "game=flappy_pixel model=conv", "experiment=ten_birds", "game=trex",
     "game=trex game.observation=lookahead", "game=snake game.board_size=6",
     "game=snake game.board_size=5", "game=snake model=conv",
     "experiment=neurosnake"],
)  # fmt: skip
def test_our_games_keep_the_contract(job):
    api.check_game(config(*job.split()).game, steps=220 if job == "game=trex" else 60)


def stepping(change):
    return lambda good: {"step": lambda g, s, a: change(good.step(g, s, a), s)}


def observing(change):
    return lambda good: {"observe": lambda g, s: change(good.observe(g, s))}


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (observing(lambda seen: seen[..., :3]), r"\[6, 5, 4\], not \[6, 5, 3\]"),
        (observing(lambda seen: seen.double()), "float32"),
        (observing(lambda seen: seen / 0), "NaN"),
        (observing(lambda seen: seen + torch.rand_like(seen)), "same values"),
        (observing(lambda seen: seen - seen.mean(1, keepdim=True)), "observe does"),
        (
            stepping(lambda new, old: replace(new, motion=new.motion + torch.rand(1) / 100)),
            "batch|repeat",
        ),
        (
            stepping(lambda new, old: replace(new, motion=new.motion - new.motion.mean(0))),
            "its batch",
        ),
        (stepping(lambda new, old: replace(new, steps=old.steps + 1)), "dead must stay dead"),
        (stepping(lambda new, old: replace(new, cause=new.cause * 9)), "`cause`"),
        (stepping(lambda new, old: replace(new, time=0)), "`time`"),
        (stepping(lambda new, old: old.motion.zero_().any() or new), "must not change"),
        (lambda good: {"action_bounds": ((0, 1),)}, "for each of `actions`"),
    ],
)
def test_check_game_says_what_is_wrong(cartpole, fault, said):
    api.check_game(cartpole)
    broken = type("Broken", (type(cartpole),), fault(type(cartpole)))(**vars(cartpole))
    with pytest.raises(AssertionError, match=said):
        api.check_game(broken)


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ('causes = ("fell", "left_the_track")', 'causes = ("fell")', "`causes`"),
        ("def outcome(", "def result(", "must define outcome"),
        ('@flappy.register("cartpole")', "", "@flappy.register"),
        ("self.force, -self.force)", "self.force, -self.force) + torch.rand(1)", "random numbers"),
        (
            "self.force, -self.force)",
            "self.force, -self.force) + 0 * state.courses.seeds",
            "state.course",
        ),
    ],
)
def test_a_mistake_in_a_game_gets_one_line_before_training(flappy, right, wrong, said):
    path = shutil.copytree(CARTPOLE, Path("mine")) / "game/cartpole.py"
    path.write_text(path.read_text().replace(right, wrong))
    flappy("train", "--config-dir", "mine", "game=cartpole").refused(said)
    assert not Path("outputs").exists()


def test_a_picture_game_needs_no_choice_of_observation_for_conv(cartpole):
    @api.register("cartpole")
    class Pictured(type(cartpole)):
        observation_shape, observation_names = (1, 4, 4), ()

        def observe(self, state):
            return super().observe(state).diag_embed()[:, :, None]

    small = {"generations": 2, "population_size": 4, "validation_episodes": 4, "max_steps": 20}
    module = api.train(api.configure(CARTPOLE, game="cartpole", model="conv", **small))
    assert isinstance(module[0], nn.Conv2d)
