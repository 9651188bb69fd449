import random
from fractions import Fraction

import pytest
import torch
from conftest import GAMES, config, random_population
from reference import TABLE, Reference

from flappy.engines import make_engine
from flappy.games import Courses
from flappy.networks import Actions, Pilot, Population


def games_beside_the_reference(name, observation, count):
    """Yields (game, state, reference) at each step of games that a noisy tracker plays."""
    game = config(f"game={name}", f"game.observation={observation}").game
    rng = random.Random(0)
    for _ in range(count):
        tops = [rng.choice(TABLE[name]["tops"]) for _ in range(9)]
        reference = Reference(name, tops)
        state = game.reset(Courses.test(1).scripted([game.course_draws(tops)]), 1)
        line = TABLE[name]["gap"] * rng.uniform(0.4, 1.0) + 4 * (name == "flappy")
        slips = rng.choice([0, 0, 0.02, 0.3, 1])
        yield game, state, reference
        while not reference.cause and reference.score < 4:
            flap = rng.random() < slips or (slips != 0.02 and reference.tracker_flaps(line))
            reference.step(flap)
            state = game.step(state, torch.tensor([[flap]]))
            yield game, state, reference


@pytest.mark.parametrize("name", GAMES)
def test_steps_follow_the_table(name):
    causes = set()
    for game, state, reference in games_beside_the_reference(name, "features", 40):
        unit, cause = game.units.unit, int(state.cause)
        assert (int(state.y), int(state.speed)) == (reference.y * unit, reference.v * unit)
        assert (None, *game.causes)[cause] == reference.cause
        if cause or state.time % 5 == 0:
            assert int(game.outcome(state).score) == reference.score
        causes.add(reference.cause)
    assert causes >= {"floor", "upper_pipe", "lower_pipe"}


@pytest.mark.parametrize("name", GAMES)
def test_every_edge_of_a_pipe_is_where_the_table_says(name):
    u, rules = config(f"game={name}").game.units, TABLE[name]
    for k in range(-u.gap, 2 * max(u.gap, u.danger_max)):
        length = Fraction(k, u.unit)
        assert (u.danger_min <= k <= u.danger_max) == rules["dangerous"](length)
        assert (u.safe_min <= k <= u.safe_max) == rules["safe"](length)
        assert (k <= u.score_x) == rules["scored"](length)


@pytest.mark.parametrize("name", GAMES)
@pytest.mark.parametrize("observation", ["features", "lookahead", "offsets"])
def test_observations_follow_the_table(name, observation):
    for game, state, reference in games_beside_the_reference(name, observation, 5):
        expected = [float(value) for value in reference.observe(observation)]
        assert game.observe(state)[0, 0].tolist() == pytest.approx(expected, rel=1e-6, abs=1e-6)


def test_frames_follow_the_table():
    scores = set()
    for game, state, reference in games_beside_the_reference("flappy", "frame", 60):
        if not reference.cause:
            assert game.observe(state)[0, 0, 0].tolist() == reference.frame()
            scores.add(reference.score)
    assert max(scores) >= 2


@pytest.mark.parametrize("name", GAMES[1:])
def test_scaled_frames_show_the_bird_and_the_gap(name):
    game = config(
        f"game={name}", "game.observation=frame", "game.frame_rows=50", "game.frame_columns=64"
    ).game
    state = game.reset(Courses.test(1).scripted([[0]]), 1)
    frame = game.observe(state)[0, 0, 0]
    ((row, _),) = (frame == 1).nonzero().tolist()
    assert row == int((game.start_y + (game.bird_top + game.bird_bottom) / 2) * 50 / game.height)
    gap = (frame[:, round(game.first_pipe_x * 64 / game.width)] == 0).nonzero()[:, 0]
    assert gap[0] == int(game.gap_top_min * 50 / game.height + 0.5)
    assert len(gap) == round(game.gap * 50 / game.height)


@pytest.mark.parametrize(("name", "pipes"), list(zip(GAMES, [58, 100, 100], strict=True)))
def test_the_default_step_limit_holds_this_many_pipes(name, pipes):
    settings, pilot = config(f"game={name}"), Pilot("planner")
    outcome = make_engine(settings.game, pilot).play(pilot, Courses.test(20), settings.max_steps)
    assert outcome.survived.all() and (outcome.score == pipes).all()


@pytest.mark.parametrize("name", GAMES)
@pytest.mark.parametrize("engine", ["tensor", "fused"])
def test_always_flapping_dies_by_the_first_pipe(name, engine):
    game, policy = config(f"game={name}").game, Actions(torch.ones(1, 500, dtype=torch.uint8))
    outcome = make_engine(game, policy, engine).play(policy, Courses.test(50), 500)
    assert not outcome.survived.any() and outcome.score.max() <= 1


def test_the_published_first_generation_scores_about_a_half():
    settings = config("experiment=terminal_dense")
    network = settings.network
    birds = Population(network, network.first_weights(random_population(network, 2000, 1).genomes))
    outcome = make_engine(settings.game, birds).play(birds, Courses.test(3), 1000)
    assert 0.45 < outcome.score.float().mean() < 0.62


def test_the_dead_stay_as_they_fell():
    game = config().game
    state = game.reset(Courses.test(4), 1)
    for _ in range(10):
        state = game.step(state, torch.zeros(1, 4))
    later = state
    for _ in range(60):
        later = game.step(later, torch.ones(1, 4))
    for before, after in zip(
        game.outcome(state).tensors(), game.outcome(later).tensors(), strict=True
    ):
        assert torch.equal(before, after)
    assert state.steps.tolist() == [[6] * 4]
