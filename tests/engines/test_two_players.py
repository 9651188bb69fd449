"""A game of two players, as the engines play it."""

from dataclasses import dataclass
from fractions import Fraction

import pytest
import torch
from conftest import assert_equal, config, play, random_population
from own_games import write_game

import flappy as api
from flappy.config.schema import network_for
from flappy.games import Courses
from flappy.networks import Population


@dataclass(frozen=True)
class Rope(api.State):
    knot: torch.Tensor


@dataclass(frozen=True)
class Tug(api.Game):
    """Each pulls the knot toward their own side, or rests. The course adds gusts."""

    players = 2
    causes, actions, observation_shape = ("snapped",), ("rest", "pull", "heave"), (2,)

    def reset(self, courses, population_size):
        return Rope.start(courses, population_size, knot=0)

    def observe(self, state):
        gust = state.courses.draw(state.course, state.steps, 5, -2)
        seen = torch.stack([state.knot / 8, gust / 2], -1)
        return torch.stack([seen, -seen], 2)

    def step(self, state, action):
        knot = state.knot + action[..., 0] - action[..., 1]
        return state.advanced(knot=knot, cause=knot.abs() > 20)

    def outcome(self, state):
        return api.Outcome(state.knot, state.steps, state.cause, {})


GAME = Tug("tug", "tug", 30, Fraction(1, 10))


def by_hand(first, second, course):
    """With the two plain modules, one step at a time."""
    state, memories = GAME.reset(course, 1), [None, None]
    while state.time < 30 and state.cause == api.ALIVE:
        actions = []
        for side, module in enumerate([first, second]):
            seen = GAME.observe(state)[0, :, side]
            logits = module(seen) if memories[side] is None else module(seen, memories[side])
            if isinstance(logits, tuple):
                logits, memories[side] = logits
            actions.append(logits.argmax())
        state = GAME.step(state, torch.stack(actions)[None, None])
    return int(state.knot)


@pytest.mark.parametrize("job", ["model=dense", "model=recurrent", "algo=neat"])
def test_both_engines_play_a_match_as_the_two_plain_modules_do(job):
    api.check_game(GAME, steps=10)
    network, courses = network_for(GAME, config(job).model), Courses.test(3)
    genomes = network.with_weights(random_population(network, 8, 1.5).genomes)
    matches = Population(network, genomes[:4]).against(genomes[4:])
    outcome = play(GAME, matches, "fused", courses, 30)
    assert_equal(outcome, play(GAME, matches, "tensor", courses, 30))
    modules = [network.plain(genome) for genome in genomes]
    expected = [
        [by_hand(first, second, courses[e : e + 1]) for e in range(3)]
        for first, second in zip(modules[:4], modules[4:], strict=True)
    ]
    assert outcome.score.tolist() == expected and len(outcome.score.unique()) > 2


def test_training_refuses_it(flappy):
    api.register("tug")(Tug)
    arguments = write_game("tug", "")
    flappy("train", *arguments).refused("tug has two players")
