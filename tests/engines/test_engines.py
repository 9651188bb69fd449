import random

import pytest
import torch
from conftest import (
    GAMES,
    agreement,
    assert_equal,
    assert_same_state,
    champion,
    config,
    needs_cuda,
    perturbed,
    play,
    random_population,
)

from flappy.analysis.playback import Replay
from flappy.engines import make_engine, tensor
from flappy.games import Courses
from flappy.networks import Actions, Pilot, Population


def slipping_planner(game, count, steps):
    """The planner's actions on test course 0, each list with mistakes from some point on."""
    pilot = Pilot("planner")
    trace = make_engine(game, pilot, "fused").trace(pilot, Courses.test(1), steps)
    planned = torch.cat([segment.actions.flatten() for segment in trace])
    generator = torch.Generator().manual_seed(0)
    slips = torch.rand(count, len(planned), generator=generator) < 0.1
    slips &= torch.arange(len(planned)) > torch.linspace(-1, len(planned), count)[:, None]
    return Actions(planned ^ slips)


def random_rules(rng):
    return (
        f"game.gravity={rng.choice([0.3, 0.45, '1/3'])}",
        f"game.flap_speed={rng.choice([-1.2, -1.5, '-7/6'])}",
        f"game.pipe_speed={rng.choice([0.7, 1, 1.9])}",
        f"game.pipe_spacing={rng.choice([11, 13.5, 27])}",
        f"game.pipe_width={rng.choice([3, 4.5])}",
        f"game.bird_x={rng.choice([1, 5, 20])}",
        f"game.first_pipe_x={rng.choice([22, 30, 55.5])}",
        f"game.gap={rng.choice([7, 8.5])}",
        f"game.gap_top_step={rng.choice([1, 0.5])}",
        f"game.ceiling_kills={rng.choice(['true', 'false'])}",
        f"game.scores_when={rng.choice(['entered', 'cleared'])}",
    )


SMALL_FRAME = ("game.frame_rows=7", "game.frame_columns=9")
RULES = [(f"game={name}",) for name in GAMES] + [random_rules(random.Random(k)) for k in range(3)]


@pytest.mark.parametrize("rules", RULES)
def test_the_same_actions_give_the_same_transitions(rules):
    game, courses = config(*rules).game, Courses.test(3)
    policy = slipping_planner(game, 50, 400)
    state = game.reset(courses, 50)
    for _, _, compiled in make_engine(game, policy, "fused").trace(policy, courses, 400, every=1):
        state = game.step(state, policy.actions[:, state.time, None].expand(-1, 3))
        for field in ("y", "speed", "steps", "cause"):
            assert torch.equal(getattr(compiled, field), getattr(state, field)), (state.time, field)
        alive = state.cause == 0
        assert torch.equal(compiled.gap_tops[alive], state.gap_tops[alive])
    assert len(state.cause.unique()) >= 3


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("model", ["dense", "conv"])
def test_random_populations_play_alike(rules, model):
    whole_frame = ["game.observation=frame", "model.stride=1"] if model == "conv" else []
    settings = config(*rules, f"model={model}", *whole_frame)
    birds, courses = random_population(settings.network, 150), Courses.test(4)
    fused, tensors = (play(settings.game, birds, e, courses, 300) for e in ("fused", "tensor"))
    assert agreement(fused, tensors) >= 0.995
    assert len(fused.steps.unique()) > 3


@pytest.mark.parametrize(
    "shape",
    [
        ("model.hidden=[]",),
        ("model.hidden=[7,130,2]",),
        ("model.hidden=[5]", "model.activation=relu", "game.observation=lookahead"),
        ("experiment=ten_birds",),
        ("model=conv", "model.filters=7", "model.activation=tanh"),
        ("model=conv", "model.kernel_size=1", "model.activation=sigmoid"),
        ("model=conv", "model.kernel_size=2", "game.frame_rows=9", "game.frame_columns=23"),
        ("model=conv", "model.kernel_size=5"),
        ("model.hidden=[40,9]", "model.activation=leaky_relu"),
        ("model.hidden=[3,3]", "model.activation=linear"),
        ("model=conv", "model.activation=leaky_relu"),
        ("model=conv", "model.filters=[5,2]", "model.hidden=[6]", *SMALL_FRAME),
        ("model=conv", "game.pipe_spacing=6.5", "game.pipe_speed=0.6", *SMALL_FRAME),
        ("game.observation=frame", *SMALL_FRAME),
        ("model=conv", "model.stride=3", *SMALL_FRAME),
        ("game=snake", "model=conv", "game.observation=frame", "game.board_size=4"),
        ("game=snake", "model.activation=leaky_relu", "game.board_size=4"),
        ("game=trex", "model.activation=linear", "game.observation=lookahead"),
    ],
)
def test_any_shape_plays_alike(shape):
    settings = config(*shape)
    birds, courses = random_population(settings.network, 100), Courses.test(4)
    fused, tensors = (play(settings.game, birds, e, courses, 200) for e in ("fused", "tensor"))
    assert agreement(fused, tensors) >= 0.995


TRAINED = [
    (("model=dense",), 0.02),
    (("model=conv",), 0.1),
    (("game=flappy_pixel", "generations=15", "max_steps=1000", "validation_episodes=64"), 0.1),
    (("game=flappy_trees", "generations=15", "max_steps=1000", "validation_episodes=64"), 0.1),
]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize(("job", "sigma"), TRAINED)
def test_trained_populations_play_alike(job, sigma, device):
    game, birds, courses = config(*job).game, perturbed(champion(*job), 60, sigma), Courses.test(5)
    fused = play(game, birds, "fused", courses, 1000)
    assert agreement(fused, play(game, birds, "tensor", courses, 1000, device=device)) >= 0.995
    assert 0 < fused.survived.double().mean() < 1


@pytest.mark.parametrize("engine", ["tensor", "fused"])
def test_an_episode_is_the_same_in_any_batch(engine, monkeypatch):
    game, birds, courses = config().game, perturbed(champion(), 70, 0.05), Courses.test(9)
    whole = play(game, birds, engine, courses, 200, threads=1)
    monkeypatch.setitem(tensor.CHUNK_FLOATS, "cpu", 20_000)
    assert_equal(whole, play(game, birds, engine, courses, 200, threads=3))
    monkeypatch.setitem(tensor.CHUNK_FLOATS, "cpu", 300)
    some = Population(birds.network, birds.genomes[33:35])
    assert_equal(whole.map(lambda t: t[33:35, 2:]), play(game, some, engine, courses[2:], 200))


def test_the_tensor_engine_stops_stepping_the_dead(monkeypatch):
    game, birds = config().game, random_population(config().network, 400)
    birds.genomes[7] = champion().genomes[0]
    stepped, step = [], type(game).step
    monkeypatch.setattr(
        type(game), "step", lambda g, s, a: stepped.append(s.y.numel()) or step(g, s, a)
    )
    outcome = play(game, birds, "tensor", Courses.test(8), 1000)
    assert outcome.survived[7].all()
    assert sum(stepped) < 2 * outcome.steps.sum() < 0.1 * 400 * 8 * 1000


@pytest.mark.parametrize("engine", ["tensor", "fused"])
def test_a_trace_replays_to_the_same_end(engine):
    game = config().game
    for genome in perturbed(champion(), 4, 0.05).genomes:
        bird, course = Population(config().network, genome[None]), Courses.test(1, 5)
        player = make_engine(game, bird, engine, "cpu")
        outcome = player.play(bird, course, 1100)
        for last in (None, 1, 100):
            shown = list(Replay(player, bird, course, 1100, last=last).moments())
            assert len(shown) == 1 + min(last or 1100, int(outcome.steps))
            assert_equal(game.outcome(shown[-1].state), outcome)


@pytest.mark.parametrize("engine", ["tensor", "fused"])
def test_a_trace_can_begin_late(engine):
    game, bird, course = config().game, champion(), Courses.test(1)
    player = make_engine(game, bird, engine, "cpu")
    whole, late = (list(player.trace(bird, course, 60, 1, first)) for first in (0, 57))
    assert len(late) == 3
    for one, other in zip(whole[57:], late, strict=True):
        assert_same_state(one.start, other.start)
