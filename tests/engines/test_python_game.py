"""The workers play any Python episode, with no Gymnasium."""

from pathlib import Path

import pytest
from conftest import ending
from own_games import write_game

import flappy as api

GUESS = """
    import random, sys
    import numpy as np
    from flappy.engines import PythonGame
    from flappy.workers.playing import Episode, Moment

    @dataclass(frozen=True)
    class Guessing(Episode):
        def play(self, network, seed, max_steps, note):
            seen = np.array([random.Random(seed).uniform(-1, 1)], np.float32)
            (guess,) = network(seen)
            end = Moment(-abs(float(guess - seen[0] / 2)), 1, 1, ("torch" in sys.modules,))
            if note:
                note(Moment(0, 0, 0, (0,)), seen, np.array([guess]))
                note(end, seen, None)
            return end

    @flappy.register("guess")
    @dataclass(frozen=True)
    class Guess(PythonGame):
        causes, actions, observation_shape = ("guessed",), ("half",), (1,)
        action_bounds, counter_names = ((-1, 1),), ("has_torch",)

        def episode(self):
            return Guessing(self.name, 30)
"""
JOB = ["algo=cma", "model.hidden=[]", "population_size=9", "validation_episodes=9"]
JOB += ["test_episodes=9"]


def test_it_learns_resumes_and_is_drawn_by_workers_that_never_load_torch(flappy):
    game = write_game("guess", GUESS)
    for run, generations in [("whole", 30), ("halves", 10)]:
        result = flappy("train", *game, *JOB, f"generations={generations}", f"hydra.run.dir={run}")
        assert result.status == 0 and "workers engine" in result.out, result
    module = api.resume("halves", generations=30, threads=2)
    assert ending(Path("halves")) == ending(Path("whole"))
    assert module[0].weight.item() == pytest.approx(0.5, abs=0.05)
    test = api.evaluate(module, api.load_champion("whole")[1], 5, forensics=True)
    assert test["counters"] == {"has_torch": 0}
    assert api.draw("whole").axes
