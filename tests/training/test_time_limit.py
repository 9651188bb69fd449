"""`max_seconds` ends a run whatever is in play. The deadline is a count of looks at it here."""

import itertools
import json
import time
from contextlib import nullcontext
from pathlib import Path

import pytest
from conftest import SMALL, ending, load
from cued_games import write_cued

from flappy.system import deadline

CUED = ["population_size=12", "episodes=2", "model.hidden=[]", "validation.first=4"]


def summary():
    return json.loads(Path("run/summary.json").read_text())


@pytest.mark.parametrize("engine", ["fused", "tensor"])
def test_episodes_that_would_take_minutes_end_with_a_champion(flappy, monkeypatch, engine):
    within = deadline.within
    monkeypatch.setattr(deadline, "within", lambda seconds: within(seconds / 20))
    monkeypatch.setattr("flappy.engines.judge._THOROUGH", 5000)
    monkeypatch.setattr("flappy.runs.behaviour._LATE", 64)
    job = [*write_cued(steps=10**9), *CUED, "max_seconds=0.1", f"engine={engine}"]
    result = flappy("train", *job, "hydra.run.dir=run")
    assert "finished no validation course" in result.out and "Test: no course" in result.out
    assert (summary()["stop"], summary()["test"], result.err) == ("time", None, "")
    module = ["--game-module", "mine/game/cued.py", "--max-steps", 50, "--json"]
    assert json.loads(flappy("evaluate", "run", *module).out)["survival"] == 1


@pytest.fixture
def out_of_time(monkeypatch):
    """Makes the engine's plays late, from the first one that `when(courses)` picks."""

    def arrange(when):
        from flappy.engines.automatic import AutomaticEngine

        play = AutomaticEngine.play

        def late(engine, policy, courses, max_steps):
            with deadline.within(0) if when(courses) else nullcontext():
                time.sleep(1e-6)
                return play(engine, policy, courses, max_steps)

        monkeypatch.setattr(AutomaticEngine, "play", late)

    return arrange


def test_a_validation_and_a_test_that_are_cut_short_say_what_they_rest_on(flappy, out_of_time):
    out_of_time(lambda courses: len(courses) > 40)
    job = [*write_cued(), *CUED, "target_score=9", "max_seconds=0.001", "hydra.run.dir=run"]
    out = flappy("train", *job).out
    assert "rests on 16 validation courses" in out and "on 16 test courses" in out
    assert load("run/champion.pt")["validation"]["courses"] == summary()["test"]["episodes"] == 16


def test_a_resume_finishes_that_validation(flappy, out_of_time):
    late = [True]
    out_of_time(lambda courses: late and len(courses) > 40)
    job = [*write_cued(), *CUED, "target_score=9", "validation_episodes=256", "max_seconds=0.001"]
    flappy("train", *job, "hydra.run.dir=run")
    late.clear()
    flappy("train", "resume=run", "max_seconds=null", "--game-module", "mine/game/cued.py")
    assert (summary()["stop"], summary()["generations"]) == ("solved", 1)


def test_a_generation_that_is_given_up_leaves_no_trace_on_a_resume(flappy, train, out_of_time):
    job = ["game=pendulum", "max_steps=20", "generations=6"]
    whole, generations = train("whole", *job), itertools.count(1)
    out_of_time(lambda courses: len(courses) == 3 and next(generations) == 4)
    assert flappy("train", *SMALL, *job, "max_seconds=999", "hydra.run.dir=run").status == 0
    assert (summary()["stop"], summary()["generations"]) == ("time", 3)
    assert not flappy("train", "resume=run", "max_seconds=null").err
    assert ending(Path("run")) == ending(whole)
