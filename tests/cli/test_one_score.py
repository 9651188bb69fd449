import json
import random
import re

import pytest
from own_games import write_game

import flappy as api


def random_game(rng, actions):
    floats, deadly = rng.random() < 0.5, rng.random() < 0.5
    push = rng.choice([f"(action - {actions // 2})", "PUSHES[action]", "(2 * action - 1) % 5 - 2"])
    return f"""
    PUSHES = torch.tensor({[rng.randint(-3, 3) for _ in range(actions)]})

    @dataclass(frozen=True)
    class Dots(flappy.State):
        x: torch.Tensor
        points: torch.Tensor

    @flappy.register("dots")
    @dataclass(frozen=True)
    class Game(flappy.Game):
        causes, observation_shape = ("lost",), (2,)
        actions = tuple(map(str, range({actions})))

        def reset(self, courses, population_size):
            x = courses.draw(torch.arange(len(courses)), torch.tensor(0), 9, -4)
            return Dots.start(courses, population_size, x=x{" / 3" * floats}, points=0)

        def observe(self, state):
            return torch.stack([state.x / 5, (state.steps % 7 - 3) / 2], -1)

        def step(self, state, action):
            assert action.dtype == torch.int64
            wind = state.courses.draw(state.course, state.steps + 1, 5, -2)
            x = {"0.9 * state.x + state.x.sin()" if floats else "state.x"} + wind + {push}
            points = state.points + (x.abs() < 3) * (1 + action) - 2
            return state.advanced(x=x, points=points, cause=(x.abs() > 9) & {deadly})

        def outcome(self, state):
            return flappy.Outcome(state.points, state.steps, state.cause, {{}})
    """


@pytest.mark.parametrize("actions", [2, 10, 11, 300])
def test_every_command_gives_one_score(flappy, train, actions):
    job = write_game("dots", random_game(random.Random(actions), actions))
    run = train("run", *job, "fitness=score", "max_steps=40", "test_episodes=4", f"seed={actions}")
    module = ["--game-module", "mine/game/dots.py"]
    reported = json.loads((run / "summary.json").read_text())["test"]
    assert json.loads(flappy("evaluate", run, "--json", *module).out) == reported
    assert api.evaluate(*api.load_champion(run)) == reported
    table = json.loads(flappy("compare", run, "--episodes", 4, "--json", *module).out)["tables"][0]
    assert table["rows"][0]["score"] == reported["mean"]

    games = flappy("replay", run, "--games", 4, *module).out.splitlines()
    scores = [int(re.search(r"score (\S+)", line)[1].replace(",", "")) for line in games]
    assert (sum(scores) / 4, min(scores), max(scores)) == tuple(reported.values())[1:4]
    flappy("replay", run, "--seed", 3, "--record", "game.json", *module)
    result = flappy("replay", "game.json", "--last", 5, *module)
    assert (result.out.splitlines()[-1], result.err) == (games[3], "")
