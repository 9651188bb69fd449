import dataclasses
import json
import random
import zlib

import pytest
import torch
from conftest import (
    DATA,
    agreement,
    assert_equal,
    champion,
    config,
    perturbed,
    play,
    random_population,
)

from flappy.analysis.evaluation import evaluate
from flappy.compiler.cpu.rollout import CpuRollout
from flappy.compiler.step_tracer import trace_step
from flappy.engines import make_engine
from flappy.evolution.fitness import FITNESS
from flappy.games import WON, Courses
from flappy.games.snake.game import Snake
from flappy.games.snake.rules import SnakeState
from flappy.interop.opening import open_champion
from flappy.networks import Actions

TRACES = json.loads((DATA / "neurosnake/traces.json").read_text())
RELEASED = json.loads((DATA / "release_0_5/snake_senses.json").read_text())
CLASSIC = ("game=snake", "game.observation=classic")
LOOKAHEAD = ("game=snake", "game.observation=lookahead")
QUICK = ("game=snake", "game.board_size=8", "generations=25", "validation.first=16")


def actions(*games):
    rows = [torch.tensor(["LRN".index(letter) for letter in letters]) for letters in games]
    return Actions(torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).byte())


def feeding(game, *foods):
    return Courses.test(len(foods)).scripted([[game.cell(*at) for at in food] for food in foods])


@dataclasses.dataclass(frozen=True)
class Seen(SnakeState):
    seen: torch.Tensor


class Watched(Snake):
    """Keeps what it would observe next, so that a kernel's observations can be looked at."""

    def reset(self, courses, population_size):
        first = super().reset(courses, population_size)
        return Seen(**vars(first), seen=self.observe(first))

    def step(self, state, action):
        after = super().step(state, action)
        return dataclasses.replace(after, seen=self.observe(after))


def watched(*settings):
    game = config(*settings).game
    return Watched(**{field.name: getattr(game, field.name) for field in dataclasses.fields(game)})


def test_neurosnakes_traces_on_both_engines():
    """Trace i is individual i on course i."""
    game = watched(*CLASSIC)
    policy = actions(*(trace["actions"] for trace in TRACES))
    courses = feeding(game, *(trace["food_positions"] for trace in TRACES))
    compared = 0
    for state, _, _ in make_engine(game, policy, "fused").trace(policy, courses, 2000, every=1):
        for i, trace in enumerate(TRACES):
            if expected := trace["observations"].get(str(state.time)):
                tensors = game.observe(state.select(torch.tensor([[5 * i]])))[0, 0]
                assert torch.equal(tensors, state.seen[i, i])
                assert tensors.tolist() == pytest.approx(expected, abs=1e-6)
                compared += 1
    assert compared == sum(len(trace["observations"]) for trace in TRACES)
    for engine in ("tensor", "fused"):
        outcome = play(config(*CLASSIC).game, policy, engine, courses, 10**9)
        for i, trace in enumerate(TRACES):
            assert outcome.score[i, i] == trace["score"]
            assert outcome.steps[i, i] == len(trace["actions"])
            assert game.causes[outcome.cause[i, i] - 1] == trace["death"]


@pytest.mark.parametrize("observation", ["classic", "lookahead", "lanes"])
@pytest.mark.parametrize("played", RELEASED, ids=lambda played: played["size"])
def test_a_snake_sees_on_both_engines_what_stored_champions_were_trained_on(observation, played):
    rules = (f"game.board_size={played['size']}", f"game.hunger_limit={played['hunger']}")
    game = watched("game=snake", *rules, f"game.observation={observation}")
    policy, course = Actions.of(played["actions"]), Courses.test(1, played["size"])
    step = trace_step(game, policy, 10_000)
    rollout, seen = CpuRollout(game, step, torch.device("cpu"), policy, game.reset(course, 1)), []
    for time in range(0, len(played["actions"]), played["every"]):
        seen.append((state := rollout.state(time)).seen)
        rollout.advance(time, min(time + played["every"], len(played["actions"])))
        if len(seen) % 8 == 0:
            assert torch.equal(state.seen, game.observe(state))
    assert zlib.crc32((torch.stack(seen) + 0.0).numpy()) == played["checksums"][observation]
    assert rollout.fields["length"] == played["length"]
    assert observation != "lanes" or rollout.fields["safe_food"] == played["safe_food"]


def test_populations_play_alike_on_both_engines():
    game, snakes = config(*QUICK).game, perturbed(champion(*QUICK), 20, 0.5)
    fused = play(game, snakes, "fused", Courses.test(2), 200)
    assert len(fused.cause.unique()) > 1
    # Each move of the kernel's is the tensor network's best, or within rounding of it.
    engine, network = make_engine(game, snakes, "fused"), snakes.network.batched(snakes.genomes)
    for state, actions, _ in engine.trace(snakes, Courses.test(2), 200, every=4):
        logits = network(game.observe(state))
        regret = logits.amax(-1) - logits.gather(2, actions[0, ..., None].long())[..., 0]
        assert regret[state.cause == 0].max() < 1e-4

    settings = config("experiment=neurosnake", "game.board_size=6", "game.hunger_limit=20")
    brains = random_population(settings.network, 200)
    fused, tensors = (
        play(settings.game, brains, e, Courses.test(2), 999) for e in ("fused", "tensor")
    )
    assert agreement(fused, tensors) >= 0.995 and not fused.survived.any()


def test_a_game_is_the_same_in_any_batch():
    game, snakes = config(*QUICK).game, perturbed(champion(*QUICK), 37, 0.3)
    whole = play(game, snakes, "fused", Courses.test(3), 10**9, threads=2)
    one = type(snakes)(snakes.network, snakes.genomes[30:31])
    assert_equal(
        whole.map(lambda t: t[30:31, 1:]), play(game, one, "fused", Courses.test(2, 1), 10**9)
    )


def test_what_lookahead_sees_beside_its_body():
    game = config(*LOOKAHEAD, "game.board_size=5", "game.start=[0,0]").game
    path = [(1, 0), (2, 0), (2, 1), (2, 2), (1, 2)]
    state = game.reset(feeding(game, [*path, (0, 1)]), 1)
    for letter in "NNLNL":
        state = game.step(state, torch.tensor([["LRN".index(letter)]]))
    # T # # . .
    # F . # . .
    # . H # . .
    seen = dict(zip(game.observation_names, game.observe(state)[0, 0].T.tolist(), strict=True))
    expected = {  # left is up the screen, right is down, and straight is toward x = 0
        "fatal": [0, 0, 0],
        "nears_food": [1, 0, 1],
        "path_length": [0.1, 0.3, 0.1],
        "shortest_path": [1, 0, 1],
        "room": [1, 1, 1],
        "reaches_tail": [1, 1, 1],
        "blocked_ahead": [1, 0, 1],
        "body_ahead": [2 / 6, 0, 0],
        "body_left": [4 / 6, 0, 0],
        "splits": [0, 0, 1],
        "in_lane": [0, 1, 0],
    }
    for name, values in expected.items():
        assert seen[name] == pytest.approx(values), name


@pytest.mark.parametrize("engine", ["tensor", "fused"])
def test_filling_the_board_is_a_win(engine):
    """Round and round a path through all 16 cells, so the last food is on the last free one."""
    game = config(*CLASSIC, "game.board_size=4", "game.start=[0,0]").game
    policy = actions("NNN" + "LLNRRNLLNNLNNLNN" * 20)
    outcome = play(game, policy, engine, Courses.test(30), 10**9)
    assert (outcome.cause == WON).all() and (outcome.score == 15).all() and outcome.survived.all()
    summary = evaluate(make_engine(game, policy, engine, "cpu"), policy, 5, 10**9).summary()
    assert summary["survival"] == 1 and sum(summary["deaths"].values()) == 0


@pytest.mark.parametrize("engine", ["tensor", "fused"])
def test_the_tail_has_not_moved_yet_and_hunger_ends_a_game(engine):
    game = config(*CLASSIC, "game.hunger_limit=30").game
    courses = feeding(game, [(11, 10), (12, 10), (13, 10), (0, 0)], [(0, 0)])
    outcome = play(game, actions("NNN" + "L" * 40, "N" * 40), engine, courses, 999)
    causes = [[game.causes[cause - 1] for cause in row] for row in outcome.cause.tolist()]
    assert causes == [["self", "starved"], ["wall", "wall"]]
    assert outcome.steps.tolist() == [[6, 30], [10, 10]]
    assert FITNESS["neurosnake"](outcome)[0].tolist() == pytest.approx([3 + 10 - 10 / 150, 0])


def test_food_is_uniform_over_the_free_cells():
    game = config("game=snake", "game.board_size=3").game
    cells, counts = game.reset(Courses.test(16_000), 1).food.unique(return_counts=True)
    assert len(cells) == 8 and game.start_cell not in cells
    assert (counts - 2000).abs().max() < 170


def test_the_frame_turns_with_the_snake():
    rng = random.Random(0)
    for heading, (dx, dy) in enumerate([(1, 0), (0, 1), (-1, 0), (0, -1)]):
        game = config(
            "game=snake", "game.observation=frame", "game.board_size=7", f"game.heading=[{dx},{dy}]"
        ).game
        ahead, left = rng.randint(1, 3), rng.randint(-3, 3)
        food = (3 + ahead * dx - left * dy, 3 + ahead * dy + left * dx)
        body, head, seen = game.observe(game.reset(feeding(game, [food]), 1))[0, 0]
        assert (seen.nonzero() - head.nonzero()).tolist() == [[left, ahead]], heading
        assert body.sum() == 9 * 9 - 7 * 7 + 1


def test_the_defaults_learn():
    game, snake = config(*QUICK).game, champion(*QUICK)
    assert evaluate(make_engine(game, snake), snake, 100, 10**9).summary()["mean"] > 30  # of 63


def test_neurosnakes_brain_eats_as_it_does_there():
    settings, brain = open_champion(str(DATA / "neurosnake/best_brain.pt"))[:2]
    result = evaluate(make_engine(settings.game, brain), brain, 2000, settings.max_steps).summary()
    assert result["mean"] == pytest.approx(52.4, abs=1.5)  # 52.4 ± 0.4 in neurosnake


def test_what_lanes_sees_at_a_fork_that_walls_cells_off():
    rules = ("game=snake", "game.board_size=4", "game.start=[2,3]", "game.heading=[0,-1]")
    game = config(*rules, "game.hunger_limit=8").game
    state = game.reset(feeding(game, [(2, 2), (2, 1)]), 1)
    state = game.step(state, torch.tensor([[2]]))
    # . . . .    It faces up at (2, 2). Up and right are lanes, and left is not.
    # . . F .
    # . . H .
    # . . T .
    seen = dict(zip(game.observation_names, game.observe(state)[0, 0].T.tolist(), strict=True))
    expected = {  # `left` turns clockwise on a screen
        "off_lane": [0, 3, 0],
        "arrival": [2 * 5 / 8, 0, 2 * 1 / 8],  # round by (3, 3), the tail's cell and its own
        "longer": [1, 0, 0],
        "cuts_off": [1, 0, 0],
        "cut_size": [2 * 12 / 8, 0, 0],
        "cut_wait": [2 / 8, 0, 0],  # their lanes lead out only through the head's cell
    }
    for name, values in expected.items():
        assert seen[name] == pytest.approx(values), name


def test_safe_food_is_the_food_until_a_snake_takes_a_risk():
    snake = champion(*QUICK)
    fed, hungry = (
        play(
            config(*QUICK, f"game.hunger_limit={limit}").game,
            snake,
            "fused",
            Courses.test(9),
            10**9,
        )
        for limit in (1000, 14)
    )
    assert torch.equal(FITNESS["safe_food"](fed), fed.score.double())
    assert 0 < FITNESS["safe_food"](hungry).sum() < 0.9 * hungry.score.sum()


def test_an_odd_board_has_no_lanes_by_default():
    assert config("game=snake").game.observation == "lanes"
    assert config("game=snake", "game.board_size=7").game.observation == "lookahead"
