import gymnasium
import pytest
import torch
from conftest import champion, config
from gymnasium.utils.env_checker import check_env

import flappy as api
import flappy.gym as environments  # noqa: F401 - registers them
from flappy.engines import make_engine
from flappy.games import Courses
from flappy.networks import Actions

ENVIRONMENTS = [name for name in gymnasium.registry if name.startswith("flappy/")]


@pytest.mark.filterwarnings("error", "ignore:.*symmetric and normalized")  # as Pendulum-v1's
@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_each_environment_passes_check_env(name):
    assert len(ENVIRONMENTS) == 11
    check_env(gymnasium.make(name, render_mode="rgb_array").unwrapped)


@pytest.mark.parametrize(
    ("name", "game"), [("Flappy", "flappy"), ("Snake", "snake"), ("Trex", "trex")]
)
def test_a_champion_scores_the_same_in_gymnasium(name, game):
    job = (f"game={game}", "max_steps=330", "generations=5", "validation_episodes=64")
    module = config(*job).network.plain(champion(*job).genomes[0])
    env, total, over = gymnasium.make(f"flappy/{name}-v0", max_steps=330), 0, False
    observation, _ = env.reset(seed=11)
    while not over:
        logits = module(torch.from_numpy(observation)).flatten()
        observation, reward, *ends, _ = env.step(
            int(logits > 0 if len(logits) == 1 else logits.argmax())
        )
        total, over = total + reward, any(ends)
    assert total == api.evaluate(module, config(*job), 1, seed=11)["mean"] > 0


def test_an_environment_keeps_its_game_when_a_rule_changes():
    env = gymnasium.make("flappy/Snake-v0", game={"board_size": 7})
    assert (env.unwrapped.game.name, env.unwrapped.game.board_size) == ("snake", 7)


BOUNDED = [
    *((name, {"observation": o}) for name in ("Flappy", "FlappyPixel", "FlappyTrees")
      for o in ("features", "lookahead", "offsets")),
    ("Flappy", {"observation": "frame"}),
    *(("Trex", {"observation": o, "start_speed": s, "top_speed": s + 0.2})
      for o in ("classic", "lookahead") for s in (6, 29.8)),
    ("Snake", {"observation": "lanes", "board_size": 4, "hunger_limit": 9}),
    *(("Snake", {"observation": o, "board_size": 5, "hunger_limit": h})
      for o in ("classic", "lookahead", "frame") for h in (9, 99)),
]  # fmt: skip


@pytest.mark.parametrize(("name", "rules"), BOUNDED, ids=str)
def test_an_environments_bounds_are_true_and_tight(name, rules):
    env = gymnasium.make(f"flappy/{name}-v0", game=rules).unwrapped
    game, low, high = (
        env.game,
        *map(torch.tensor, (env.observation_space.low, env.observation_space.high)),
    )
    generator = torch.Generator().manual_seed(0)
    keys = torch.randint(len(game.actions), (100, 500), generator=generator, dtype=torch.uint8)
    policy = Actions(
        keys
        * (torch.rand(100, 500, generator=generator) < torch.rand(100, 1, generator=generator) ** 3)
    )
    if name == "Snake":
        job = ("game=snake", "game.board_size=5", "generations=10")
        trained = champion(*job)
        trace = make_engine(config(*job).game, trained).trace(trained, Courses.test(1), 500, 500)
        moves = next(trace).actions.flatten()
        policy.actions[0, : len(moves)] = moves
    for segment in make_engine(game, policy).trace(policy, Courses.test(3), 500, every=3):
        seen = game.observe(segment.end)
        assert ((low <= seen) & (seen <= high)).all(), segment.end.time
    assert (high - low).max() <= (400 if rules["observation"] == "offsets" else 10)


def test_an_environment_refuses_a_setting_that_only_trains():
    with pytest.raises(api.BadInput, match="population_size"):
        gymnasium.make("flappy/Snake-v0", population_size=5)
