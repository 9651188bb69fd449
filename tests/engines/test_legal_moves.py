"""No illegal action is chosen: in environments, in tensor games, and in the ONNX file."""

import itertools
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
import pytest
import torch
from conftest import assert_equal, play, random_population
from gymnasium import spaces
from own_games import write_game

import flappy as api
from flappy import gym as flappy_gym
from flappy.games import Courses
from flappy.render.human_game import HumanGame

pytestmark = pytest.mark.usefixtures("flappy")
SMALL = {
    "generations": 2,
    "threads": 1,
    "gif_seconds": 0,
    "test_episodes": 3,
    "validation_episodes": 3,
}


class Picky(gymnasium.Env):
    """Each part of an action has a random mask, and an illegal choice raises."""

    observation_space, action_space = spaces.Box(-1, 1, (2,)), spaces.MultiDiscrete([2, 4])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.look(), self.info()

    def look(self):
        self.masks = [self.np_random.permutation(n) < n // 2 for n in (2, 4)]
        return self.np_random.uniform(-1, 1, 2).astype(np.float32)

    def info(self):
        return {"action_mask": tuple(mask.astype(np.int8) for mask in self.masks)}

    def step(self, action):
        assert self.masks[0][action[0]] and self.masks[1][action[1]]
        return self.look(), float(action[1]), False, False, self.info()


class Asked(Picky):
    def info(self):
        return {}

    def action_masks(self):
        return np.concatenate(self.masks).tolist()


@pytest.mark.parametrize("env", [Picky, lambda: gymnasium.Wrapper(Asked())])
def test_an_environments_mask_holds_in_training_and_in_the_onnx_file(env):
    config = api.configure(game=env, max_steps=20, **SMALL)
    champion = api.train(config)
    assert "a1=3" in api.export(champion, config, "a.onnx")
    session, env, total = onnxruntime.InferenceSession("a.onnx"), Picky(), 0
    seen, info = env.reset(seed=0)
    for _ in range(20):
        (logits,) = session.run(
            None, {"observations": seen[None], "legal": np.concatenate(env.masks)[None]}
        )
        action = [int(logits[0, 0] > 0), logits[0, 1:].argmax()]
        assert (
            action
            == flappy_gym.action(env.action_space, champion([seen]), info["action_mask"]).tolist()
        )
        seen, reward, *_, info = env.step(action)
        total += reward
    assert total == api.evaluate(champion, config, 1)["mean"]


def test_masks_can_be_turned_off():
    with pytest.raises(api.BadInput, match="AssertionError"):
        api.train(api.configure(game=Picky, max_steps=20, **SMALL, **{"game.masks": False}))


def test_a_nested_space_takes_a_nested_mask():
    space = spaces.Dict(
        {
            "aim": spaces.Box(-1, 1),
            "keys": spaces.Tuple([spaces.Discrete(3, start=5), spaces.MultiBinary(1)]),
        }
    )
    logits, mask = [4, 0.1, 0.9, 0.5, 2], {"aim": None, "keys": ([1, 0, 1], [1, 0])}
    assert spaces.flatten(space, flappy_gym.action(space, logits)).tolist() == [1, 0, 1, 0, 1]
    assert spaces.flatten(space, flappy_gym.action(space, logits, mask)).tolist() == [1, 0, 0, 1, 0]
    with pytest.raises(api.BadInput, match="has 3 values"):
        flappy_gym.action(space, logits, [1, 1, 1])


CARDS = """
    @dataclass(frozen=True)
    class Hand(flappy.State):
        left: torch.Tensor

    @flappy.register("cards")
    @dataclass(frozen=True)
    class Cards(flappy.Game[Hand]):
        causes, actions, observation_shape = ("cheated",), tuple("abcde"[:COUNT]), (COUNT,)

        def reset(self, courses, population_size):
            return Hand.start(courses, population_size, left=torch.ones(len(courses), COUNT).bool())

        def observe(self, state):
            return state.courses.draw(state.course[..., None], torch.arange(COUNT), 9).float()

        def legal(self, state):
            return state.left

        def step(self, state, action):
            taken = action[..., None] == torch.arange(COUNT)
            left = state.left & ~taken
            won = torch.where(left.any(-1), flappy.ALIVE, flappy.WON)
            cause = torch.where((taken & state.left).any(-1), won, 1)
            return state.advanced(left=left, cause=cause)

        def outcome(self, state):
            return flappy.Outcome((~state.left).sum(-1), state.steps, state.cause, {})
"""


@pytest.mark.parametrize("count", [2, 5])
def test_a_tensor_games_legal_holds_everywhere(flappy, count):
    _, folder, _ = job = write_game("cards", CARDS.replace("COUNT", str(count)))
    config = api.configure(folder, game="cards")
    players = random_population(config.network, 30)
    fused, tensor = (
        play(config.game, players, name, Courses.test(4), 9) for name in ("fused", "tensor")
    )
    assert_equal(fused, tensor)
    assert (fused.score == count).all() and (fused.cause == api.WON).all()

    person = HumanGame(config.game, Courses.test(1), players[:1], ghost=True)
    for _ in range(count):
        person.step("1", (), piloted=False)
    assert (person.state.cause == api.WON).all()

    assert (
        flappy("train", *job, "generations=1", "validation_episodes=4", "hydra.run.dir=run").status
        == 0
    )
    assert "legal: bool" in flappy("export", "run", "--to", "onnx", "--output", "a.onnx").out
    masks = np.array([*itertools.product([False, True], repeat=count)][1:])
    given = {"observations": torch.randn(len(masks), count).numpy(), "legal": masks}
    (logits,) = onnxruntime.InferenceSession("a.onnx").run(None, given)
    chosen = (logits[:, 0] > 0).astype(int) if count == 2 else logits.argmax(1)
    assert masks[np.arange(len(masks)), chosen].all()


def test_a_helper_that_is_named_legal_gets_one_line(flappy):
    job = write_game(
        "cards",
        CARDS.replace("COUNT", "3").replace("legal(self, state)", "legal(self, state, move)"),
    )
    flappy("train", *job).refused("or have another name")
    assert not Path("outputs").exists()
