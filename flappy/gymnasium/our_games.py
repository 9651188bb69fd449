"""Our games as Gymnasium environments, for other libraries' agents."""

from typing import Any, ClassVar

import gymnasium
import numpy as np
import torch
from gymnasium import spaces

from flappy.config.compose import as_settings
from flappy.config.yaml_files import PYTHON_GAMES, options
from flappy.errors import BadInput
from flappy.games import ALIVE, wording
from flappy.games.actions import decide
from flappy.games.courses import MAX_TEST_SEED, Courses
from flappy.games.interfaces import Bounded, Drawable, offered, required
from flappy.games.registry import GAMES
from flappy.games.sides import sides
from flappy.parsing.plain import flatten
from flappy.render.canvas import Canvas, fitting_scale
from flappy.render.gif import LARGE
from flappy.render.shapes import scene_of
from flappy.system.torch_state import standard_torch
from flappy.training.planning import plan

_SETTINGS = ("max_steps", "model", "experiment", "config_dir")  # the others only train


class GameEnv(gymnasium.Env):
    """One episode of the tensor game. The reward is the gain in score."""

    metadata: ClassVar = {"render_modes": ["rgb_array"], "render_fps": 30}  # type: ignore[misc]

    @standard_torch()
    def __init__(self, name: str, render_mode: str | None = None, **settings: Any) -> None:
        if isinstance(settings.get("game"), str):
            raise BadInput(f"this environment is {name}; game= takes a dict of its rules")
        for key in flatten(settings):
            if key not in _SETTINGS and not key.startswith("game."):
                raise BadInput(f"{key} has no effect on an environment; game.* and max_steps do")
        config_dir = settings.pop("config_dir", None)
        config = plan({"game": name, **as_settings(settings)}, config_dir).single_config()
        if sides(config.game):
            raise BadInput(f"{name} has two players, and a Gymnasium environment has one")
        self.game, self._max_steps, self.render_mode = config.game, config.max_steps, render_mode
        self.metadata = self.metadata | {"render_fps": float(1 / self.game.step_seconds)}  # type: ignore[misc]
        high = torch.full(self.game.observation_shape, torch.inf)
        bounded = offered(self.game, Bounded)
        low, high = bounded.observation_bounds() if bounded else (-high, high)
        self.observation_space = spaces.Box(low.numpy().copy(), high.numpy().copy())
        self.action_space = spaces.Discrete(max(2, self.game.logits))
        if bounds := self.game.action_bounds:
            self.action_space = spaces.Box(*np.array(bounds, np.float32).T)
        self._canvas = Canvas()

    @standard_torch()
    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Begin test course `seed`, or with no seed, a fresh training course."""
        super().reset(seed=seed)
        if seed is None:
            course = Courses.training(1, int(self.np_random.integers(2**63)), 0)
        else:
            course = Courses.test(1, seed % MAX_TEST_SEED)
        self._state = self.game.reset(course, 1)
        self._score = self.game.outcome(self._state).score.item()
        return self._observation(), self._info()

    @standard_torch()
    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Take one action. It goes through `act`, so an agent has a network's choices."""
        game = self.game
        if game.action_bounds:
            logits = torch.tensor(np.asarray(action, np.float32).reshape(game.logits))
        else:
            logits = torch.eye(max(2, game.logits))[int(action), -game.logits :]
        self._state = game.step(self._state, decide(game, self._state, logits[None, None]))
        before, self._score = self._score, game.outcome(self._state).score.item()
        cause, cut_off = int(self._state.cause), self._state.time >= self._max_steps
        info = self._info()
        if cause != ALIVE:
            info["fate"] = wording.fate(game, cause)
        return self._observation(), float(self._score - before), cause != ALIVE, cut_off, info

    @standard_torch()
    def render(self) -> Any:
        if self.render_mode is None:
            return None
        scene = scene_of(required(self.game, Drawable), self._state)
        pixels = self._canvas.draw(scene, fitting_scale(scene, LARGE.width, LARGE.height))
        return self._canvas.palette[pixels]

    def _info(self) -> dict[str, Any]:
        info: dict[str, Any] = {"score": self._score}
        if self.game.masked_choices:
            info["action_mask"] = self.game.legal(self._state)[0, 0].numpy().astype(np.int8)
        return info

    def _observation(self) -> np.ndarray:
        return self.game.observe(self._state)[0, 0].numpy()


def register_all() -> None:
    of_two = {kind for kind, game in GAMES.items() if getattr(game, "players", 1) == 2}
    for name in sorted(options("game").keys() - PYTHON_GAMES - of_two):
        id = f"flappy/{name.title().replace('_', '')}-v0"
        gymnasium.register(id, "flappy.gym:GameEnv", kwargs={"name": name})
