"""A game of two players, as the engines play it."""

from dataclasses import dataclass
from fractions import Fraction

import pytest
import torch
from conftest import assert_equal, config, play, random_population

import flappy as api
from flappy.config.sections import network_for
from flappy.engines import make_engine
from flappy.games import Courses
from flappy.networks import Opponent, Population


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
ENGINES = ("fused", "tensor")


def by_hand(own, other, course):
    """With the two plain modules, one step at a time. The first has the odd seeds' second side."""
    state, memories, second = GAME.reset(course, 1), [None, None], int(course.seeds) % 2
    while state.time < 30 and state.cause == api.ALIVE:
        actions = []
        for side, module in enumerate([other, own] if second else [own, other]):
            seen = GAME.observe(state)[0, :, side]
            logits = module(seen) if memories[side] is None else module(seen, memories[side])
            if isinstance(logits, tuple):
                logits, memories[side] = logits
            actions.append(logits.argmax())
        state = GAME.step(state, torch.stack(actions)[None, None])
    return int(-state.knot if second else state.knot)


def some(job, count, seed=0):
    network = network_for(GAME, config(job).model)
    return Population(
        network, network.with_weights(random_population(network, count, 1.5, seed).genomes)
    )


@pytest.mark.parametrize(
    ("job", "other"),
    [("model=dense", "model=recurrent"), ("model=recurrent", "model=recurrent"),
     ("algo=neat", "model=dense")],
)  # fmt: skip
def test_both_engines_play_a_match_as_the_two_plain_modules_do(job, other):
    api.check_game(GAME, steps=10)
    players, rival, courses = some(job, 4), some(other, 1, seed=1), Courses.test(4)
    matches = players.against(Opponent("", rival.network, rival.genomes[0]))
    outcome = play(GAME, matches, "fused", courses, 30)
    assert_equal(outcome, play(GAME, matches, "tensor", courses, 30))
    theirs = rival.network.plain(rival.genomes[0])
    expected = [
        [by_hand(players.network.plain(genome), theirs, courses[e : e + 1]) for e in range(4)]
        for genome in players.genomes
    ]
    assert outcome.score.tolist() == expected and len(outcome.score.unique()) > 2


def test_a_random_player_takes_each_action_as_often_and_alike_on_both_engines():
    player, courses = some("model=dense", 1), Courses.test(400)
    matches = player.against(Opponent.random(player.network))
    traces = (make_engine(GAME, matches, name).trace(matches, courses, 10) for name in ENGINES)
    fused, tensor = (next(trace).actions[:, 0].long() for trace in traces)
    theirs = torch.cat([fused[:, 0::2, 1], fused[:, 1::2, 0]]).flatten()
    assert torch.equal(fused, tensor) and (theirs.bincount() / 4000 - 1 / 3).abs().max() < 0.025
