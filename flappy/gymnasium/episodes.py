"""What a worker can be asked to do with an environment. `_episode` plays one."""

import functools
import math
import pickle
import zlib
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

import gymnasium
import numpy as np
from gymnasium.envs.registration import load_env_creator

from flappy.errors import BadInput, BrokenContract, Unsupported
from flappy.gymnasium import spaces
from flappy.plugins.divergence import line_that_differs, line_that_draws
from flappy.workers.heartbeat import STARTING_SECONDS, heartbeat
from flappy.workers.playing import RUNNING, Episode, Job, Moment, Note, play_one

TERMINATED, TRUNCATED = 1, 2
_TRIAL_SEEDS, _TRIAL_STEPS = (0, 1, 2), 200
_LENGTH_TRIALS = 16  # episodes
_MOST_FILMED = 16  # episodes at once

Decide = Callable[[np.ndarray, int], Any]  # an action, from the observation and the steps so far


@dataclass(frozen=True)
class Recipe(Episode):
    """How to make an environment. Its `name` is the id."""

    spec: bytes  # Gymnasium's EnvSpec, pickled
    step_limit: int | None  # its own, which the spec may have lost
    fresh: bool = field(default=False, compare=False)  # each episode gets a new environment

    def play(self, network: Callable, seed: int, max_steps: int, note: Note | None) -> Moment:
        with _borrowed(self, self.fresh) as env:
            choose = spaces.chooser(env.action_space)
            return _episode(self, env, lambda seen, _: choose(network(seen)), seed, max_steps, note)

    def replay(self, actions: np.ndarray, seed: int, max_steps: int, note: Note | None) -> Moment:
        def decide(seen: np.ndarray, steps: int) -> Any:
            return actions[steps] if steps < len(actions) else 0 * actions[0]

        with _borrowed(self, self.fresh) as env:
            return _episode(self, env, decide, seed, max_steps, note)


def _borrowed(recipe: Recipe, fresh: bool) -> AbstractContextManager[Any]:
    return closing(_make(recipe)) if fresh else nullcontext(_kept(recipe))


def describe(recipe: Recipe) -> dict[str, Any]:
    """Its spaces, frame rate and step limit."""
    env = gymnasium.make(_spec(recipe))
    try:
        described = spaces.describe(env.observation_space, env.action_space)
    except BadInput as error:
        raise BadInput(f"{recipe.name} can't be played: {error}") from None
    limit = recipe.step_limit or (env.spec and env.spec.max_episode_steps)
    env.close()
    return {"spaces": described, "fps": env.metadata.get("render_fps"), "step_limit": limit}


def natural_length(recipe: Recipe, limit: int) -> tuple[int, bool]:
    """The steps of the longest episode that ended by itself, and whether all did within `limit`.

    The players are random linear networks, as a first generation has. They play until one's
    episode doesn't end, or until they have taken so many steps in all.
    """
    env, random, lengths = _make(recipe), np.random.default_rng(0), [0]
    shape = (_outputs(env), len(spaces.reader(env.observation_space)(env.reset(seed=0)[0])) + 1)
    choose, cause = spaces.chooser(env.action_space), TERMINATED
    while cause != RUNNING and len(lengths) <= _LENGTH_TRIALS and sum(lengths) < limit:
        weights = random.standard_normal(shape, np.float32)

        def decide(seen: np.ndarray, _: int, weights: np.ndarray = weights) -> Any:
            return choose(weights[:, 1:] @ seen + weights[:, 0])

        _, steps, cause, _ = _episode(recipe, env, decide, len(lengths), limit, None)
        lengths.append(steps if cause != RUNNING else 0)
    env.close()
    return max(lengths), cause != RUNNING


def keeps_state(recipe: Recipe) -> bool:
    """Whether an episode depends on those before it. BadInput if its seed can't fix it at all."""
    _check_interface(recipe)
    new = [_repeated(recipe, functools.partial(_trial, recipe, seed)) for seed in _TRIAL_SEEDS]
    return 2 * new != [_trial(recipe, seed, fresh=False) for seed in 2 * _TRIAL_SEEDS]


def confirm(recipe: Recipe, job: Job, player: np.ndarray, seed: int, end: Moment) -> bool:
    """Whether a new environment gives this episode that end. BadInput if it can't repeat at all."""
    again = functools.partial(play_one, replace(recipe, fresh=True), job, player, seed)
    if (found := again()) != end and (recipe.fresh or again() != found):
        raise _unrepeatable(recipe, again)
    return found == end


def _repeated(recipe: Recipe, episode: Callable[[], Any]) -> Any:
    if (first := episode()) != episode():
        raise _unrepeatable(recipe, episode)
    return first


def _unrepeatable(recipe: Recipe, episode: Callable[[], Any]) -> BrokenContract:
    def checksum(value: Any) -> np.ndarray | None:
        if not isinstance(value, int | float | np.number | np.ndarray):
            return None
        return np.array(zlib.crc32(np.asarray(value).tobytes()))

    line = line_that_differs((episode, checksum), (episode, checksum)) or line_that_draws(episode)
    where = f" at {line}" if line else ""
    return BrokenContract(
        f"{recipe.name} ignores its seed{where}: the same seed and actions "
        "gave two different episodes. It must call `super().reset(seed=seed)`, draw only from "
        "`self.np_random`, and keep nothing in its class or in a global"
    )


_films: dict[Hashable, tuple[Any, int]] = {}  # an environment, and the steps that it has taken


def render(recipe: Recipe, film: Hashable, seed: int, actions: np.ndarray) -> np.ndarray:
    """The picture [rows, columns, 3] after these actions. The same `film` goes on from its last."""
    if "rgb_array" not in _kept(recipe).metadata.get("render_modes", ()):
        raise Unsupported(f"{recipe.name} has no render_mode rgb_array")
    env: Any
    env, taken = _films.pop(film, (None, len(actions) + 1))
    if taken > len(actions):
        env, taken = env or _make(recipe, render_mode="rgb_array"), 0
        env.reset(seed=seed)
    for action in map(spaces.writer(env.action_space), actions[taken:]):
        heartbeat.beat()
        env.step(action)
    if len(_films) >= _MOST_FILMED:
        _films.pop(next(iter(_films)))[0].close()
    _films[film] = env, len(actions)
    picture = np.asarray(env.render())
    if picture.ndim != 3 or picture.shape[2] < 3 or not picture.size:
        raise Unsupported(f"{recipe.name}'s `render` gave no array of [rows, columns, 3]")
    return picture[..., :3].astype(np.uint8)


def repeat_in(
    env: Any, recipe: Recipe, seed: int, actions: np.ndarray, max_steps: int
) -> tuple[Moment, np.ndarray]:
    """The end, and the last observation, of these actions in the caller's environment."""
    last: list[np.ndarray] = []

    def note(moment: Moment, seen: np.ndarray, action: Any) -> None:
        last[:] = [seen]

    def decide(seen: np.ndarray, steps: int) -> Any:
        return actions[steps % len(actions)]

    return _episode(recipe, env, decide, seed, max_steps, note), last[0]


def _episode(
    recipe: Recipe, env: Any, decide: Decide, seed: int, max_steps: int, note: Note | None
) -> Moment:
    read, write = spaces.reader(env.observation_space), spaces.writer(env.action_space)
    _raise_time_limit(recipe, env, max_steps)
    seen, score, bonus, steps, cause = read(env.reset(seed=seed)[0]), 0.0, 0.0, 0, RUNNING
    while cause == RUNNING and steps < max_steps:
        if not math.isfinite(seen.dot(seen)) and not np.isfinite(seen).all():  # the first is quick
            raise _not_finite(recipe, "an observation", steps, seed)
        action = decide(seen, steps)
        if note:
            note(Moment(score, steps, cause, (bonus,)), seen, action)
        heartbeat.beat()
        observation, reward, terminated, truncated, info = env.step(write(action))
        seen, score, steps = read(observation), score + float(reward), steps + 1
        bonus += info.get("reward_survive", 0)  # MuJoCo's tasks give it just for staying up
        cause = TERMINATED if terminated else TRUNCATED if truncated else RUNNING
        if not math.isfinite(score):
            raise _not_finite(recipe, "a reward", steps, seed)
    heartbeat.beat()
    end = Moment(score, steps, cause, (float(bonus),))
    if note:
        note(end, seen, None)
    return end


_OWN_LIMITS: WeakKeyDictionary[Any, int] = WeakKeyDictionary()


def _raise_time_limit(recipe: Recipe, env: Any, max_steps: int) -> None:
    """If `max_steps` is past the environment's limit, move each TimeLimit among its wrappers."""
    limits = []
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, gymnasium.wrappers.TimeLimit):
            limits.append((env, _OWN_LIMITS.setdefault(env, env._max_episode_steps)))
        env = env.env
    for wrapper, own in limits:
        longer = max_steps > (recipe.step_limit or limits[0][1])
        wrapper._max_episode_steps = max(own, max_steps) if longer else own


def _not_finite(recipe: Recipe, what: str, steps: int, seed: int) -> BadInput:
    return BadInput(
        f"{recipe.name} gave {what} of NaN or infinity at step {steps:,} of seed {seed}"
    )


def _check_interface(recipe: Recipe) -> None:
    """Name the rule of Gymnasium's that `reset` or `step` breaks, which play would not."""
    env = _make(recipe)

    def require(holds: bool, rule: str) -> None:
        if not holds:
            raise BadInput(f"{recipe.name}'s {rule}")

    def check(method: str, result: Any, names: list[str]) -> None:
        whole = isinstance(result, tuple | list) and len(result) == len(names)
        require(
            whole and isinstance(result[-1], dict), f"`{method}` must return ({', '.join(names)})"
        )
        if shape := env.observation_space.shape:
            found = np.shape(result[0])
            require(found == shape, f"`{method}` gave an observation of shape {found}, not {shape}")

    check("reset", env.reset(seed=0), ["observation", "info dict"])
    result = env.step(env.action_space.sample())
    check("step", result, ["observation", "reward", "terminated", "truncated", "info dict"])
    require(np.ndim(result[1]) == 0, "`step` must give one number as its reward, and not an array")
    env.close()


def _trial(recipe: Recipe, seed: int, fresh: bool = True) -> list[tuple]:
    """What a short episode of random actions shows at each step."""
    marks, random = [], np.random.default_rng(seed)

    def note(moment: Moment, seen: np.ndarray, action: Any) -> None:
        marks.append((moment, zlib.crc32(seen.tobytes())))

    def at_random(seen: np.ndarray) -> np.ndarray:
        return random.standard_normal(logits, np.float32)

    with _borrowed(recipe, fresh) as env:
        logits, choose = _outputs(env), spaces.chooser(env.action_space)
        _episode(recipe, env, lambda seen, _: choose(at_random(seen)), seed, _TRIAL_STEPS, note)
    return marks


def _outputs(env: Any) -> int:
    return spaces.describe(env.observation_space, env.action_space)["actions"]


@functools.lru_cache(maxsize=4)
def _spec(recipe: Recipe) -> Any:
    with heartbeat.allowing(STARTING_SECONDS):
        spec = pickle.loads(recipe.spec)
        if isinstance(spec.entry_point, str):
            spec.entry_point = load_env_creator(spec.entry_point)
    return spec


def _make(recipe: Recipe, **kwargs: Any) -> Any:
    heartbeat.beat()
    env = gymnasium.make(_spec(recipe), **kwargs)
    heartbeat.beat()
    return env


_kept = functools.lru_cache(maxsize=4)(_make)
