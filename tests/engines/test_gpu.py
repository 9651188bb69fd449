"""The GPU paths. With no GPU, Triton interprets its kernel, and tests that need one skip."""

import functools
import importlib.util
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.special
import torch
from conftest import (
    GAMES,
    ROOT,
    SMALL,
    agreement,
    assert_same_state,
    champion,
    config,
    load,
    needs_cuda,
    perturbed,
    play,
    random_population,
)
from own_games import HOVER, write_game, write_subclass
from tensor_programs import assert_alike, random_board_program, random_program, run_compiled

import flappy as api
from flappy import engines
from flappy.analysis.playback import Replay
from flappy.compiler import compiled_game
from flappy.compiler.scalar.program import LIBRARY_CALLS
from flappy.engines import fused_gpu, judge, make_engine
from flappy.errors import Notice
from flappy.games import Courses
from flappy.runs import pt_files

needs_triton = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")
GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if GPU else "cpu")
QUICKER = ("game.first_pipe_x=390", "game.pipe_speed=10")  # more pipes in the same steps
KERNELS = [
    ("game=flappy",),
    ("game=flappy_pixel", *QUICKER),
    ("model=conv",),
]
EVERY_GAME = [
    *(
        (f"game={game}", f"model={model}")
        for game in (*GAMES, "snake")
        for model in ("dense", "conv")
    ),
    ("game=snake", "game.observation=classic"),
    ("game=trex",),
    ("game=trex", "game.observation=lookahead"),
]


def birds_for(job, count):
    """Some good, some hopeless."""
    trained = champion(
        *job, "max_steps=100", "generations=8", "validation_episodes=64", "device=cpu"
    )
    birds = perturbed(trained, count, 0.05)
    birds.genomes[::2] = random_population(birds.network, count // 2).genomes
    return birds


@pytest.fixture(autouse=True)
def c_library(monkeypatch):
    """The interpreter has no libdevice, so SciPy and NumPy stand in for it."""
    if GPU or not importlib.util.find_spec("triton"):
        return
    import triton.language as tl
    from triton.language.extra import libdevice
    from triton.runtime.interpreter import TensorHandle

    def interpreted(function, *args):
        result = function(*(arg.handle.data for arg in args))
        return tl.tensor(TensorHandle(result, tl.float64), args[0].type)

    others = {"erf": scipy.special.erf, "pow": np.power, "atan2": np.arctan2}
    for name in LIBRARY_CALLS:
        function = others.get(name) or getattr(np, name)
        monkeypatch.setattr(libdevice, name, functools.partial(interpreted, function))

    def count_bits(words):
        counts = np.bitwise_count(words.handle.data.view(np.uint64)).astype(np.int64)
        return tl.tensor(TensorHandle(counts, tl.int64), words.type)

    monkeypatch.setattr(libdevice, "popc", count_bits)


@pytest.fixture
def quick_comparison(monkeypatch):
    """The interpreter takes a tenth of a second for a step."""
    if not GPU:
        monkeypatch.setattr(judge, "TRIED_STEPS", 2)


@needs_triton
@pytest.mark.parametrize("job", KERNELS)
def test_the_triton_kernel_plays_as_the_tensor_engine(job, monkeypatch, quick_comparison):
    monkeypatch.setattr("flappy.compiler.gpu.rollout.GpuRollout.work_a_call", 10**9)
    game, birds, steps = config(*job).game, birds_for(job, 100), 1000 if GPU else 56
    courses = game.hardened(Courses.test(5, 2**40), 2, 30)
    outcome = (
        fused_gpu.FusedGpuEngine(game, DEVICE).play(birds, courses, steps).map(torch.Tensor.cpu)
    )
    expected = play(game, birds, "tensor", courses, steps)
    assert agreement(outcome, expected) >= 0.995
    assert (outcome.counters["miss"] == expected.counters["miss"]).double().mean() >= 0.99
    assert expected.score.max() >= 2 and len(expected.cause.unique()) >= 2


@needs_triton
@pytest.mark.parametrize(
    ("folder", "settings"),
    [
        ("examples/cartpole", {"game": "cartpole", "model.hidden": [30, 9]}),
        ("benchmarks/games", {"game": "key_maze"}),
        ("examples", {"game": "pendulum", "model": "recurrent", "senses.noise": 0.1}),
        ("examples", {"game": "pendulum", "algo": "neat", "model.recurrent": True}),
        ("benchmarks/games", {"game": "catcher", "model": "conv", "model.filters": [2]}),
        ("examples", {"game": "snake", "game.board_size": 10}),
        ("examples", {"game": "volley", "model.hidden": [3]}),
    ],
)
def test_a_users_game_passes_the_comparison_as_a_triton_kernel(folder, settings, monkeypatch):
    monkeypatch.setattr(judge, "TRIED_STEPS", 500 if GPU else 2)
    job, courses = api.configure(ROOT / folder, **settings), Courses.test(3)
    genomes, steps = random_population(job.network, 20).genomes, 30 if GPU else 3
    players = job.players(job.network.with_weights(genomes))
    engines = fused_gpu.FusedGpuEngine(job.game, DEVICE), make_engine(job.game, players, "tensor")
    ends = ([*engine.trace(players, courses, steps)][-1].end for engine in engines)
    for found, expected in zip(*(end.tensors().values() for end in ends), strict=True):
        assert torch.allclose(found, expected, atol=1e-3)


@needs_triton
@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the interpreter's NumPy, at a NaN
@pytest.mark.parametrize(
    "program",
    [
        *(functools.partial(random_program, seed, 40) for seed in range(2)),
        functools.partial(random_program, 0, 8, size=131, episodes=12),
        *(
            functools.partial(random_board_program, seed, 6, shapes=[(7, 9), (12, 13)])
            for seed in range(2)
        ),
    ],
)
def test_a_random_program_gives_torchs_very_numbers_in_triton(program):
    from flappy.compiler.gpu.rollout import GpuRollout

    function, inputs, lines = program()
    results = run_compiled(function, inputs, GpuRollout, DEVICE)
    for line, found, expected in zip(lines, *results, strict=True):
        assert_alike(found, expected, 0, line)


@needs_triton
def test_the_triton_kernel_traces_what_it_played(quick_comparison):
    game, bird, course = config().game, champion("device=cpu"), Courses.test(1, 3)
    show = Replay(fused_gpu.FusedGpuEngine(game, DEVICE), bird, course, 30)
    state = game.reset(course, 1)
    for segment in show.trace(every=20):
        for action in segment.actions:
            state = game.step(state, action)
        assert_same_state(state, segment.end)
    assert state.steps == 30


@needs_triton
@pytest.mark.parametrize(
    ("form", "said"), [("{0} + {1} + 1", "when it is compiled"), ("{0}.nonsense", "Triton can't")]
)
def test_a_gpu_kernel_that_fails_gives_way_with_a_line(form, said, monkeypatch, quick_comparison):
    from flappy.compiler.gpu import rollout, source

    monkeypatch.setitem(source._FORMS, "max", form)
    monkeypatch.setattr(rollout, "_KERNELS", {})
    monkeypatch.setattr(compiled_game, "_KEPT", {})
    if not GPU:
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(
            engines, "torch", SimpleNamespace(cuda=torch.cuda, device=lambda _: DEVICE)
        )
    with pytest.warns(Notice, match=said):
        engine = make_engine(config().game, random_population(config().network, 1), device="cuda")
    assert engine.name == "tensor"


@needs_triton
def test_triton_kernels_compile_for_an_h100_with_small_networks_in_registers(tmp_path):
    environment = {**os.environ, "TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    jobs = [
        "game=flappy",
        "model=conv",
        "game=trex",
        "game=snake",
        "game=racer algo=pgpe_fine model.hidden=[64,64]",
    ]
    command = [sys.executable, "-m", "benchmarks.compile_gpu", *jobs]
    out = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert out.returncode == 0, out.stderr
    lines = out.stdout.splitlines()
    assert len(lines) == 5 and all(", 0 bytes of stack" in line for line in lines[:3])


@pytest.mark.parametrize(
    "job", [j for j in EVERY_GAME if "game=snake" not in j or "model=conv" in j]
)
def test_a_step_with_no_loop_never_waits_for_the_host(job):
    """Tensors on the meta device have no values, so looking at one, or mixing devices, raises."""
    settings = config(*job, *["game.board_size=3"] * ("game=snake" in job))
    game, meta = settings.game, torch.device("meta")
    model = settings.network.batched(torch.zeros(3, settings.network.size, device=meta))
    state = game.reset(Courses.test(2).scripted([[1, 2]]).to(meta), 3)
    for _ in range(2):
        state = game.step(state, game.act(state, model(game.observe(state))))
    assert all(
        values.is_meta and values.shape == (3, 2) for values in game.outcome(state).tensors()
    )


@pytest.mark.parametrize(
    ("engine", "episodes", "place"),
    [("auto", 10**7, "cpu"), ("tensor", 2048, "cuda"), ("tensor", 1, "cpu")],
)
def test_auto_takes_a_gpu_only_for_a_large_job_with_no_kernel(engine, episodes, place, monkeypatch):
    asked, real = [], engines._ready

    def on_the_cpu(game, policy, wanted, device, *others):
        asked.append(device)
        return real(game, policy, wanted, "cpu", *others)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(engines, "_ready", on_the_cpu)
    settings = config("model=conv")
    make_engine(settings.game, random_population(settings.network, 1), engine, episodes=episodes)
    assert asked[-1] == place


@pytest.mark.filterwarnings("ignore::flappy.errors.Notice")
@pytest.mark.parametrize("own", [None, "game", "model", "fitness", "mutation", "listener"])
def test_auto_keeps_a_users_code_on_the_cpu(flappy, own, monkeypatch):
    """It may call NumPy, or hold a tensor of its own, in any generation and at any step."""
    asked, real = set(), engines._ready
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(engines, "FLOATS_FOR_A_GPU", 100_000)
    monkeypatch.setattr(
        engines, "_ready", lambda *job: asked.add(job[3]) or real(*job[:3], "cpu", *job[4:])
    )
    write_subclass("flappy", "def observe(self, state): return super().observe(state)")
    parts = {"game": "sub", "model": torch.nn.Linear(5, 1), "fitness": lambda o: o.steps.numpy()}
    parts["mutation"] = lambda genomes: genomes.numpy() + 1
    job = {"engine": "tensor", "population_size": 2000, "max_steps": 3, "generations": 2}
    job |= {"validation_episodes": 2, **({own: parts[own]} if own in parts else {})}
    api.train(api.configure("mine", **job), listener=print if own == "listener" else None)
    assert ("cuda" in asked) == (own is None)


@pytest.mark.skipif(GPU, reason="needs a machine with no GPU")
@pytest.mark.parametrize("engine", ["tensor", "fused", "graphs"])
def test_a_gpus_checkpoint_resumes_and_replays_here(flappy, train, engine):
    run = train("run", "game=trex")
    for name in ("last.pt", "champion.pt"):
        content = load(run / name)
        content["config"] |= {"device": "cuda", "engine": engine}
        pt_files.save(content, run / name)
    assert flappy("replay", run).status == 0
    assert "engine on cpu" in flappy("train", f"resume={run}", "generations=5").out


@needs_cuda
@pytest.mark.parametrize("job", EVERY_GAME)
def test_every_game_plays_on_a_gpu_as_on_the_cpu(job):
    settings, courses = config(*job), Courses.test(4)
    players = random_population(settings.network, 100)
    outcomes = (
        play(settings.game, players, "tensor", courses, 300, device=d) for d in ("cpu", "cuda")
    )
    assert agreement(*outcomes) >= 0.99


@needs_cuda
@pytest.mark.parametrize(
    "job",
    [
        ("engine=tensor", "algo=rank"),
        ("engine=fused", "model=conv"),
        ("engine=auto", "game=snake"),
    ],
)
def test_a_run_begun_on_a_gpu_goes_on_without_one(flappy, job):
    assert (
        "on cuda"
        in flappy("train", *SMALL, *job, "device=cuda", "generations=3", "hydra.run.dir=run").out
    )
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    for command in (["train", "resume=run", "generations=5"], ["replay", "run"]):
        subprocess.run([sys.executable, "-m", "flappy", *command], env=hidden, check=True)


@needs_triton
def test_the_triton_kernel_takes_and_records_continuous_actions(flappy, quick_comparison):
    write_game("hover", HOVER)
    settings = api.configure("mine", game="hover")
    game, players = settings.game, random_population(settings.network, 5, scale=0.002)
    players.genomes[:, -1] = torch.linspace(5, 35, 5)
    (found,), (expected,) = (
        engine.trace(players, Courses.test(2), 4)
        for engine in (fused_gpu.FusedGpuEngine(game, DEVICE), make_engine(game, players, "tensor"))
    )
    torch.testing.assert_close(found.actions, expected.actions)
    torch.testing.assert_close(found.end.total, expected.end.total)
