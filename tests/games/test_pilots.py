import pytest
import torch
from conftest import assert_equal, config, play
from reference import Reference

from flappy.analysis.evaluation import evaluate
from flappy.engines import make_engine
from flappy.games import Courses
from flappy.networks import Pilot


def flown(game, name, episodes, max_steps):
    game, pilot = config(f"game={game}").game, Pilot(name)
    return evaluate(make_engine(game, pilot), pilot, episodes, max_steps).summary()


def test_the_tracker_flaps_at_the_published_line():
    game, pilot, course = config("game=flappy_pixel").game, Pilot("tracker"), Courses.test(1, 3)
    tops = game.course_values(course.draw(torch.tensor(0), torch.arange(30), 21).tolist())
    reference = Reference("flappy_pixel", tops)
    for segment in make_engine(game, pilot).trace(pilot, course, 2000):
        for action in segment.actions.flatten().tolist():
            assert action == reference.tracker_flaps(83)
            reference.step(action)
    assert reference.score == 25


def test_the_pilots_fly_as_published():
    tracker = flown("flappy_pixel", "tracker", 400, 2_000_000)
    assert 600 <= tracker["mean"] <= 850 and tracker["survival"] < 0.02
    assert flown("flappy_pixel", "eased", 100, 2_000_000)["mean"] > 2000
    assert flown("flappy_pixel", "planner", 3, 50_000)["survival"] == 1
    assert flown("flappy", "tracker", 100, 1000)["mean"] < 2


@pytest.mark.parametrize("name", ["flappy_pixel", "trex"])
def test_a_pilot_plays_alike_on_both_engines(name):
    game, steps = config(f"game={name}").game, 300 if name == "trex" else 120
    for pilot in map(Pilot, game.pilots):
        assert_equal(*(play(game, pilot, e, Courses.test(4), steps) for e in ("fused", "tensor")))
