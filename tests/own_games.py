"""Games as users write them: files in a folder, for --config-dir."""

import textwrap
from pathlib import Path

_IMPORTS = "from dataclasses import dataclass, field, replace\nfrom fractions import Fraction\n"
_IMPORTS += "import flappy, torch\n"

WALK = """
    @dataclass(frozen=True)
    class Walkers(flappy.State):
        x: torch.Tensor

    @flappy.register("walk")
    @dataclass(frozen=True)
    class Walk(flappy.Game):
        goal: int = 1  # the way that scores
        causes, actions, observation_shape = ("fell",), ("back", "stay", "on"), (1,)

        def reset(self, courses, population_size):
            return Walkers.start(courses, population_size, x=0)

        def observe(self, state):
            return state.x[..., None] / 100

        def step(self, state, action):
            return state.advanced(x=state.x + (action - 1))

        def outcome(self, state):
            return flappy.Outcome(state.x * self.goal, state.steps, state.cause, {})
"""


def write_game(name, code, yaml=None, folder="mine"):
    """Returns the arguments that train it."""
    place = Path(folder, "game")
    place.mkdir(parents=True, exist_ok=True)
    (place / f"{name}.py").write_text(_IMPORTS + textwrap.dedent(code))
    plain = "default_max_steps: 100\nstep_seconds: 0.05"
    (place / f"{name}.yaml").write_text(f"{yaml or plain}\nkind: {name}\nname: {name}\n")
    return ["--config-dir", folder, f"game={name}"]


def write_subclass(of, body):
    code = f"""
@flappy.register("sub")
@dataclass(frozen=True)
class Sub(type(flappy.configure(game="{of}").game)):
{textwrap.indent(textwrap.dedent(body), "    ")}"""
    return write_game("sub", code, f"defaults: [{of}]")


# Two continuous actions with bounds of their own, a float score that goes negative, and a death.
HOVER = """
    @dataclass(frozen=True)
    class Craft(flappy.State):
        place: torch.Tensor
        total: torch.Tensor

    @flappy.register("hover")
    @dataclass(frozen=True)
    class Hover(flappy.Game):
        causes, actions, observation_shape = ("lost",), ("across", "up"), (2,)
        action_bounds = ((-1, 1), (10, 30))

        def reset(self, courses, population_size):
            course = torch.arange(len(courses), device=courses.seeds.device)[:, None]
            place = courses.draw(course, torch.arange(2, device=course.device), 201) / 100 - 1
            return Craft.start(courses, population_size, place=place, total=0.0)

        def observe(self, state):
            return 1000 + 50 * state.place

        def step(self, state, action):
            place = state.place + torch.stack([action[..., 0], action[..., 1] / 10 - 2], -1) / 4
            away = place.square().sum(-1)
            total = state.total - away - 1000 * (away > 16)
            return state.advanced(place=place, total=total, cause=away > 16)

        def outcome(self, state):
            return flappy.Outcome(state.total, state.steps, state.cause, {})
"""
