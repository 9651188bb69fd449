import itertools
import json
import random
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from conftest import ROOT

import flappy as api
from flappy.games.registry import GAMES

CARTPOLE = ROOT / "examples/cartpole"


def test_the_first_example_trains_loads_and_tests():
    command = [sys.executable, ROOT / "examples/train_and_load.py"]
    out = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "it flaps" in out and "as trained: {'episodes': 1000, 'mean': 58.0" in out


def test_the_minimal_example_learns_to_fly_with_torch_alone():
    code = "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')\n"
    code += "sys.exit('flappy' in sys.modules)"
    out = subprocess.check_output(
        [sys.executable, "-c", code, ROOT / "examples/minimal.py"], text=True
    )
    assert float(re.search(r"([\d.]+)% of", out.splitlines()[-1])[1]) >= 95


def test_another_librarys_optimiser_learns(flappy):
    names = runpy.run_path(str(ROOT / "examples/other_optimiser.py"))
    arena = names["arena"]
    assert api.evaluate(arena.module(names["search"].mean), names["config"])["survival"] > 0.9
    with pytest.raises(api.BadInput, match=r"\[P, 7\]"):
        arena.fitness(torch.zeros(3, 8))


def test_an_agent_meets_a_champion(capsys):
    runpy.run_path(str(ROOT / "examples/gymnasium_agent.py"))
    assert capsys.readouterr().out.split() == ["agent:", "9.0", "champion:", "9.0"]


def test_the_example_game_is_learned_and_gets_everything(flappy):
    shutil.copytree(CARTPOLE, "mine")
    job = ["--config-dir", "mine", "game=cartpole", "validation_episodes=256", "hydra.run.dir=run"]
    out = flappy("train", *job).out
    assert json.loads(Path("run/summary.json").read_text())["test"]["survival"] > 0.98
    assert Path("run/best.gif").exists() and any(Path("run").glob("events.*"))

    GAMES.pop("cartpole")  # as in a new process
    for command in (["evaluate", "run"], ["replay", "run"], ["train", "resume=run"]):
        flappy(*command).refused("cartpole", "--game-module")
    assert "cartpole" not in GAMES
    replay = shlex.split(out.split("Replay:")[1].splitlines()[0])[1:]
    assert "score 500 after 500 steps, still upright" in flappy(*replay).out
    module = replay[-2:]
    for command in (
        "evaluate run --episodes 9 --set game.force=5",
        "replay run --flock --gif a.gif --seconds 0.2 --max-steps 20",
        "replay run --record a.json",
        "replay a.json",
        "compare run --episodes 9",
        "train resume=run",
    ):
        assert flappy(*command.split(), *module).status == 0, command
    flappy("evaluate", "run", "--game-module", "gone.py").refused("gone.py")


def test_the_racer_keeps_the_rules_and_crashes_if_it_never_steers():
    game = api.configure(ROOT / "examples/racer", game="racer").game
    api.check_game(game)
    state = game.reset(api.Courses.test(8), 1)
    for _ in range(150):
        state = game.step(state, torch.tensor([0.0, 1.0]).expand(1, 8, 2))
    outcome, scene = game.outcome(state), game.scene(state)
    assert not outcome.survived.any() and (outcome.score > 0).all()
    assert all(0 < value < scene.width for point in scene.boxes[0].points for value in point)


def test_connect_four_keeps_the_rules_and_counts_the_lines_as_plain_python_does():
    game = api.configure(ROOT / "examples/connect_four", game="connect_four").game
    cells = set(itertools.product(range(7), range(6)))
    rays = itertools.product(cells, [(1, 0), (0, 1), (1, 1), (1, -1)])
    lines = [{(x + n * dx, y + n * dy) for n in range(4)} for (x, y), (dx, dy) in rays]
    lines, chance = [line for line in lines if line <= cells], random.Random(0)

    def counts(cell, own, other):
        held = [len(line & own) for line in lines if cell in line and not line & other]
        return [held.count(n) / 2 for n in (1, 2, 3)]

    for seed in range(8):
        state, stones = game.reset(api.Courses.test(1, seed), 1), [set(), set()]
        while state.cause == api.ALIVE:
            side, legal = state.time % 2, game.legal(state)[0, 0]
            column, (own, other) = (
                chance.choice(legal[side].nonzero()).item(),
                stones[:: 1 - 2 * side],
            )
            row = sum(x == column for x, _ in own | other)
            assert row < 6 and not legal[1 - side].any()
            seen = [
                counts((column, y), *pair)
                for y in (row, row + 1)
                for pair in [(own, other), (other, own)]
            ]
            assert game.observe(state)[0, 0, side, column].view(4, 3).tolist() == seen
            own.add((column, row))
            state = game.step(state, torch.full((1, 1, 2), column))
            assert game.outcome(state).score == any(line <= own for line in lines) * (1 - 2 * side)
