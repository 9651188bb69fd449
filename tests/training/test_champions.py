"""The default fitness, and which player a user's own fitness makes champion."""

import functools
from collections import Counter
from pathlib import Path

import pytest
import torch
from conftest import load
from cued_games import aim
from own_games import WALK, write_game, write_subclass

import flappy as api
from flappy.evolution.fitness import score_then_steps
from flappy.games import WON, Outcome
from flappy.plugins.saved_state import isolated_copy
from flappy.training.loop import Trainer

pytestmark = pytest.mark.usefixtures("flappy")
SMALL = {"population_size": 30, "generations": 6, "episodes": 2, "validation_episodes": 8}
# Going on scores, and sometimes ends the game. Staying is safe.
RISKY = WALK.replace(
    "state.advanced(x=state.x + (action - 1))",
    "state.advanced(x=state.x + (action - 1), cause=(action != 1) & (state.steps > 40))",
)


def walker(code=WALK, **settings):
    write_game("walk", code)
    config = api.configure("mine", game="walk", **SMALL | settings)
    return api.evaluate(api.train(config), config, 4)["mean"]


def test_a_users_game_is_selected_by_its_score():
    write_game("walk", RISKY)
    populations = [
        list(Trainer(api.configure("mine", game="walk", **SMALL, **fitness)).generations())[-1]
        for fitness in ({}, {"fitness": "progress"})
    ]
    assert populations[0].statistics.mean > populations[1].statistics.mean + 15


def test_steps_only_break_ties():
    score, steps = (
        torch.tensor([[1, 0], [0, 0], [0, 0], [0, 0]]),
        torch.tensor([[1], [10**9], [9], [9]]),
    )
    cause = torch.tensor([[WON], [1], [1], [WON]]).expand(4, 2)
    fitness = score_then_steps(Outcome(score, steps.expand(4, 2), cause, {})).mean(1)
    assert fitness.argsort(descending=True).tolist() == [0, 1, 2, 3]


def test_a_changed_bird_keeps_its_fitness_unless_it_has_its_own_score():
    for method, fitness in [("observe", "progress"), ("outcome", "score_then_steps")]:
        write_subclass("flappy", f"def {method}(self, state): return super().{method}(state)")
        assert api.configure("mine", game="sub").fitness == fitness


LOG = []


def logged_cost(outcome):
    LOG.append(len(outcome.score))
    return -outcome.score


@pytest.mark.parametrize(
    "cost",
    [
        lambda outcome: -outcome.score,
        lambda outcome: -outcome.score.amax(1),
        lambda outcome: outcome.score.float().mean() - outcome.score,
        lambda outcome: torch.rand(outcome.score.shape) - outcome.score,
    ],
)
def test_a_fitness_that_minimises_the_score_chooses_the_champion(cost):
    assert walker(fitness=cost) == -100


def test_that_is_so_where_a_high_score_would_have_ended_the_run():
    fragile = WALK.replace(
        "(action - 1))", "(action - 1), cause=(action == 1) | (state.x.abs() > 50))"
    )
    assert walker(fragile, fitness=lambda outcome: -outcome.score, generations=20) < -40


def test_validation_leaves_a_fitnesss_own_log_alone():
    LOG.clear()
    assert walker(fitness=logged_cost) == -100 and LOG == [30] * 6


def test_an_isolated_copy_changes_nothing_that_the_code_keeps():
    class Counter:
        def __init__(self):
            self.seen = {"calls": []}

        def __call__(self):
            self.seen["calls"].append(1)
            return len(self.seen["calls"])

    counter = Counter()
    for code in (
        counter,
        counter.__call__,
        functools.partial(Counter.__call__, counter),
        lambda: counter(),
    ):
        assert isolated_copy(code)() == 1 and not counter.seen["calls"]


def test_nor_a_table_a_tally_or_what_a_comprehension_reaches():
    table, tally = torch.zeros(1), Counter(calls=2)

    def fitness():
        table.add_(1)
        tally["calls"] += 1
        return [LOG.append(tally["calls"]) or len(LOG) for _ in "1"], tally["calls"] or unset

    LOG.clear()
    assert isolated_copy(fitness)() == ([1], 3) and (table, tally["calls"], LOG) == (0, 2, [])
    unset = None


def test_the_games_goal_comes_before_the_fitness():
    stated = WALK + "\n        def solved_when(self, max_steps): return flappy.Goal(score=-5)"
    assert -5 <= walker(stated, fitness=lambda outcome: -outcome.score, target_score=None) <= 0


def test_the_top_scorer_is_a_candidate_whatever_its_fitness():
    def novelty(outcome):
        return (outcome.score - outcome.score.median(0).values).abs()

    config, _ = aim(fitness=novelty, **{"validation.every": 8})
    reports = list(Trainer(config).generations())
    best = max(report.statistics.best for report in reports)
    assert reports[-1].statistics.champion_score == pytest.approx(best) and best > -0.1
    assert "score chooses" in reports[-1].note


def test_export_says_how_this_champion_chooses(flappy):
    masking = "\n        def act(self, state, logits): return logits[..., 1:].argmax(-1) + 1"
    write_game("walk", WALK + masking)
    api.train(api.configure("mine", game="walk", **SMALL), "run")
    out = flappy("export", "run", "--to", "onnx", "--output", "a.onnx").out
    assert "its own `act`, at mine/game/walk.py:" in out and "highest" not in out
    api.train(api.configure(generations=1, gif_seconds=0, max_steps=9), "bird")
    assert "flap if the logit is above 0" in api.export("bird", "b.onnx")
    assert Path("b.onnx").exists() and load("run/champion.pt")["config"]["fitness"] != "progress"
