"""Games as users write them: each plays right on the fused engine, or says why it can't."""

import functools
import json
import re
import subprocess
import sys
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
import torch
from conftest import ROOT, SMALL, agreement, assert_equal, ending, play, random_population
from cued_games import write_cued
from tensor_programs import awkward, run_compiled
from walking import assert_engines_agree, line_of, write_walk

import flappy as api
from flappy.compiler.cpu import machine_code
from flappy.compiler.scalar import arithmetic
from flappy.compiler.tracing import elementwise, modes
from flappy.engines import make_engine
from flappy.errors import Notice
from flappy.games import Courses
from flappy.networks import Actions

CARTPOLE = ["--config-dir", str(ROOT / "examples/cartpole"), "game=cartpole"]
CARTPOLE_MODULE = ["--game-module", ROOT / "examples/cartpole/game/cartpole.py"]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
TORCHRUN += ["--local-addr=127.0.0.1"]


@pytest.fixture
def walk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_walk


@pytest.mark.parametrize(
    "job",
    [
        *({"game": name} for name in ("pong", "key_maze", "forager", "catcher", "twenty48")),
        {"game": "catcher", "model": "conv"},
        {"game": "own_observe"},
        {"game": "own_step"},
    ],
    ids=str,
)
def test_the_benchmarks_games_compile_and_play_as_on_the_tensor_engine(job):
    settings = api.configure(ROOT / "benchmarks/games", **job)
    players, courses = random_population(settings.network, 40), Courses.test(5)
    outcomes = [play(settings.game, players, e, courses, 300) for e in ("fused", "tensor")]
    assert agreement(*outcomes) >= 0.98 and len(outcomes[0].steps.unique()) > 1


@pytest.mark.parametrize(
    "lines",
    [
        "if state.time > 70:\n    x = x + 5",
        "if state.time % 7 == 3 and state.time < 50:\n    x *= 2\nelif state.time % 2:\n    x -= 1",
        "x = x + min(state.time, 20) // 8 + [0, 3, -2][state.time % 3]",
        "x = x + (state.time * 0.1 >= 3) + (state.time / 49 * 49 == state.time)",
        "time = state.time\ntime += 1\nx = x + torch.full_like(x, time) % 2 + TABLE[time % 70]",
        "x = x + (torch.tensor([state.time, 2.5]).sum() > 30) + (x + 0.1 * state.time > 9)",
        "if (far := x > 20).any():\n    x = torch.where(far, 0, x)",
        "x[x > 20] -= state.courses.draw(state.course, state.steps, 30)[x > 20]",
        "if state.time < 70:\n    x = x + TABLE[state.steps.clamp(max=state.time)]",
        "x = x + (2 ** -(state.time // 3) < 0.2) + (2.0 ** (state.time % 5) == 8)",
        "x = x + (torch.full_like(x, 1000).double().log10() + (9.0 + x.abs()).tanh()).long()",
        "x = x + int((state.time > 5) & (state.time < 9)) + 100 // (state.steps + 1)",
    ],
)
def test_a_python_branch_is_never_frozen(walk, lines):
    assert_engines_agree(*walk(lines))


@pytest.mark.parametrize(
    ("top", "line", "said"),
    [
        ("", "x = x + state.steps.max().item() % 2", "keep it as a tensor"),
        ("", "x = x + round(math.sin(state.time))", "`state.steps` is the time"),
        ("", "x = torch.tensor(x.tolist())", "Python number"),
        ("", "x = torch.from_numpy(np.minimum(x.numpy(), 9))", "NumPy"),
        ("", "assert (x < 10**6).all()", "AssertionError"),
        ("", "x = x + 0 * len(f'{x}')", "makes text of"),
        ("", "x = x + torch.stack([x, x, x]).median(0).values * 0", "`median`"),
        ("", "x = x + {5: 1}.get(state.time, 0)", "a set or a dict"),
        ("", "x = (x[..., None] + torch.arange(3 * 10**6)).amin(-1)", "tensor of 3,000,000"),
        ("", "for n in range(600): x = x + x.float().sin().long()", "where the limit is 16,000"),
        ("n = 0", "global n; n += 1; x = x + 0 * (x > n)", "something else each time"),
        ("total = torch.zeros(1)", "total.add_(1)", "outlasts the step"),
        ("total = torch.zeros(1)", "total.add_(x.sum())", "outlasts the step"),
        ("", "x = x + torch.Tensor([x.sum()]).long() * 0", "Python number"),
    ],
)
def test_what_cant_be_compiled_is_named_with_its_line(walk, top, line, said):
    game, players = walk(line, top)
    with pytest.warns(Notice) as notes:
        assert make_engine(game, players[:1]).name == "tensor"
    (note,) = (str(note.message) for note in notes)
    assert line_of(line) in note and said in note and "\n" not in note


def test_the_command_says_so_once_and_trains(walk, flappy):
    walk("x = x + state.steps.max().item() % 2")
    job = ["train", "--config-dir", "mine", "game=walk", *SMALL, "generations=2"]
    result = flappy(*job, "hydra.run.dir=run")
    assert result.err.count("\n") == 1 and line_of("item") in result.err
    assert json.loads(Path("run/summary.json").read_text())["engine"] == "tensor"
    flappy(*job, "engine=fused").refused(line_of("item"), "engine=tensor")


@pytest.mark.parametrize("engine", ["fused", "tensor"])
@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("x = x + TABLE[state.steps]", "index out of range"),
        ("x = x + TABLE[-1 - state.steps.long() ** 5 * (state.steps > 69)]", "index out of range"),
        (
            "x = x[..., None].gather(2, state.steps[..., None].long() // 70)[..., 0]",
            "index",
        ),
        ("x = x + torch.nn.functional.one_hot(state.steps.long(), 70)[..., 0]", "index"),
        ("x = x + 5 % (70 - state.steps)", "by zero"),
    ],
)
def test_a_late_mistake_gets_a_line_on_either_engine(walk, flappy, line, said, engine):
    walk(line)
    job = ["--config-dir", "mine", "game=walk", *SMALL, f"engine={engine}"]
    flappy("train", *job).refused(line_of(line), said)


def test_an_edited_game_runs_its_new_code(walk):
    stay = Actions(torch.ones(1, 10, dtype=torch.uint8))
    for wind in (1, 3):
        game, _ = walk(f"x = 0 * x + {wind} * state.steps")
        assert play(game, stay, "fused", Courses.test(1), 10).score == 9 * wind


def test_a_game_defined_twice_in_a_notebook_runs_the_second():
    bird, scores = api.train(api.configure()), []
    for factor in (1, 0):

        @api.register("twice")
        @dataclass(frozen=True)
        class Twice(type(api.configure().game)):
            def observe(self, state, factor=factor):
                return super().observe(state) * factor

        with warnings.catch_warnings(action="error"):
            scores.append(api.evaluate(bird, api.configure(game={"kind": "twice"}))["mean"])
    assert scores[0] > 50 and scores[1] < 1


@pytest.fixture
def wrong_maximum(monkeypatch):
    """Makes the compiler take the minimum for `maximum`."""
    wrong = functools.partial(elementwise._function, arithmetic.minimum)
    monkeypatch.setitem(modes.HANDLERS, "maximum", wrong)


def test_a_wrong_kernel_is_caught_early_or_late(walk, wrong_maximum):
    game, players = walk("x = x.maximum(x - 1)")
    with pytest.warns(Notice, match="another `x` when it is compiled, at step 1"):
        assert make_engine(game, players).name == "tensor"

    game, _ = walk("x = x.maximum(x - int(state.time == 260))")
    engine = make_engine(game, stay := Actions(torch.ones(1, 300, dtype=torch.uint8)))
    assert engine.name == "fused"
    with pytest.warns(Notice, match=line_of("def step") + "gives another `x`.*at step 261"):
        engine.judge(stay, Courses.test(2), 300)
    assert engine.name == "tensor"


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("if LEVEL[0]: x = x + state.steps.max().item()", "Python number"),
        ("try: x = x + TABLE[state.time * LEVEL[0]]\nexcept IndexError: pass", "out of range"),
    ],
)
def test_a_game_that_stops_compiling_goes_on_on_the_tensor_engine(walk, lines, said):
    (game, players), courses = walk(lines, "LEVEL = [0]"), Courses.test(2)
    engine = make_engine(game, players)
    type(game).step.__globals__["LEVEL"][0] = 1
    engine.refresh()
    with pytest.warns(Notice, match=said):
        assert_equal(engine.play(players, courses, 99), play(game, players, "tensor", courses, 99))
    assert engine.name == "tensor"


@pytest.mark.parametrize("count", [1, 3])
def test_a_field_may_be_a_view_and_an_episode_may_be_over_at_once(count):
    @dataclass(frozen=True)
    class Grids(api.State):
        x: torch.Tensor

    class Odd(api.Game):
        causes, actions, observation_shape, observe = ("dead",), ("a", "b"), (1,), None

        def reset(self, courses, size):
            start = Grids.start(courses, size, x=0, cause=(courses.seeds % 2).int())
            return replace(start, x=torch.zeros(size, len(courses), 3, 2).mT)

        def step(self, state, action):
            return state.advanced(x=state.x + 1)

        def outcome(self, state):
            return api.Outcome(state.x.sum((2, 3)).long(), state.steps, state.cause, {})

    idle = Actions(torch.zeros(count, 1, dtype=torch.uint8))
    outcome = play(Odd("odd", "odd", 1, 1), idle, "fused", Courses.test(2), 10)
    assert outcome.score.tolist() == [[60, 0]] * count


def test_a_convolution_of_whole_numbers_is_whole_on_both_engines(walk):
    board = "state.courses.draw(state.course[..., None], x.abs()[..., None] + torch.arange(25), 2)"
    lines = f"board = {board}.float().view(-1, 1, 5, 5)\n"
    lines += "rows = torch.nn.functional.conv2d(board, torch.eye(3)[None, None], padding=1) >= 3\n"
    assert_engines_agree(*walk(lines + "x = x + rows.flatten(1).sum(1).view_as(x)"), steps=20)


def test_time_is_right_beyond_a_million_steps(walk):
    game, _ = walk("x = 0 * x + state.time * 5000 // 7")
    stay, steps = Actions(torch.ones(1, 1, dtype=torch.uint8)), 3_000_000
    assert play(game, stay, "fused", Courses.test(1), steps).score == (steps - 1) * 5000 // 7


def test_nothing_compiles_twice_unless_the_cache_is_damaged(walk, monkeypatch, tmp_path):
    compiled, real = [], machine_code.compile_for
    monkeypatch.setattr(machine_code, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(machine_code, "compile_for", lambda *a: compiled.append(1) or real(*a))
    game, players = walk("x = x + state.courses.draw(state.course, state.steps, 2)")
    for damage, count in [(False, 1), (False, 1), (True, 2)]:
        for file in tmp_path.glob("*.o") if damage else ():
            file.write_bytes(file.read_bytes()[:-9])
        monkeypatch.setattr(machine_code, "_LOADED", {})
        courses = Courses.test(3 + count).scripted([[1, 0, 1]])
        assert_equal(*(play(game, players, e, courses, 9) for e in ("fused", "tensor")))
        assert len(compiled) == count


def test_ranks_give_up_a_wrong_kernel_together(flappy):
    job = write_cued("if state.time == 50 and type(state.time) is int: coins = coins + 1000")
    job += ["population_size=12", "generations=2", "max_seconds=99", "hydra.run.dir=run"]
    subprocess.run([*TORCHRUN, "-m", "flappy", "train", *job], check=True)
    assert json.loads(Path("run/summary.json").read_text())["test"]["min"] == 1060


def test_a_float_game_has_one_history_on_any_threads_and_ranks(train):
    job = [*CARTPOLE, "population_size=100", "model.init.scale=2"]
    one, two = (train(f"run{threads}", *job, f"threads={threads}") for threads in (1, 2))
    words = [*SMALL, "generations=4", *job, "hydra.run.dir=ranks"]
    subprocess.run([*TORCHRUN, "-m", "flappy", "train", *words], check=True)
    assert ending(one) == ending(two) == ending(Path("ranks"))
    assert json.loads(Path("ranks/summary.json").read_text())["engine"] == "fused"


@pytest.mark.parametrize("engine", ["fused", "tensor"])
def test_a_float_games_replay_and_recording_end_as_evaluate_says(flappy, train, engine):
    """Rounding grows by a tenth at each step, so the other engine would drop the pole."""
    job = [*CARTPOLE, "max_steps=500"]
    train("learnt", *job, "generations=12")
    train("run", *job, "init_from=learnt", "generations=1", f"engine={engine}")
    evaluated = flappy("evaluate", "run", "--episodes", 1, "--seed", 4, "--json", *CARTPOLE_MODULE)
    score = json.loads(evaluated.out)["mean"]
    assert score > 400
    for words in (
        ["run", "--seed", 4, "--record", "game.json"],
        ["game.json"],
        ["game.json", "--last", 450],
    ):
        result = flappy("replay", *words, *CARTPOLE_MODULE)
        assert not result.err and float(re.findall(r"score (\d+)", result.out)[-1]) == score


def test_two_paths_may_compute_in_different_widths():
    def function(a, b, z):
        a = a.clamp(min=0)
        return [
            a * z
            if a.numel() == 1 and (a < b).any()
            else (b if a.numel() == 1 else a.minimum(b)) * z
        ]

    generator, dtypes = torch.Generator().manual_seed(0), (torch.long, torch.int, torch.long)
    inputs = [awkward(dtype, 1, 99, generator=generator) for dtype in dtypes]
    (found,), (expected,) = run_compiled(function, inputs)
    assert torch.equal(found, expected)
