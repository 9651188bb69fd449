"""How a worker makes an environment, plays an episode, and draws it."""

import functools
import math
from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import gymnasium
import numpy as np
from gymnasium.envs.registration import load_env_creator

from flappy.errors import BadInput, BrokenContract, OwnCodeFailed, Unsupported
from flappy.gymnasium import spaces
from flappy.system.draws import seed_globals
from flappy.workers.heartbeat import STARTING_SECONDS, heartbeat
from flappy.workers.packing import unpack
from flappy.workers.playing import RUNNING, Episode, Moment, Note, Player

TERMINATED, TRUNCATED = 1, 2
_MOST_FILMED = 16  # episodes at once
OLD_GYM = (
    "write `import gymnasium as gym`, let `reset(self, seed=None, options=None)` return "
    "(observation, {}), and let `step` return (observation, reward, done, False, {})"
)

Decide = Callable[[np.ndarray, int, dict], Any]  # from the observation, the steps so far and `info`


@dataclass(frozen=True)
class Recipe(Episode):
    """How to make an environment. Its `name` is the id."""

    spec: bytes  # Gymnasium's EnvSpec, packed
    step_limit: int | None  # its own, which the spec may have lost
    masks: bool
    info: tuple[str, ...] = ()  # the keys whose last values become counters

    def play(self, player: Player, seed: int, max_steps: int, note: Note | None) -> Moment:
        with borrowed(self, self.fresh) as env:
            decide = deciding(self, env, player.forward(seed))
            return play_episode(self, env, decide, seed, max_steps, note)

    def replay(self, actions: np.ndarray, seed: int, max_steps: int, note: Note | None) -> Moment:
        def decide(seen: np.ndarray, steps: int, info: dict) -> Any:
            return actions[steps] if steps < len(actions) else 0 * actions[0]

        with borrowed(self, self.fresh) as env:
            return play_episode(self, env, decide, seed, max_steps, note)

    def cannot_repeat(self, line: str | None) -> str:
        raise BrokenContract(
            f"{self.name} ignores its seed{f' at {line}' if line else ''}: the same seed and "
            "actions gave two different episodes. It must call `super().reset(seed=seed)`, make "
            "no generator without a seed, and keep nothing in its class or in a global"
        )


class _Converters(NamedTuple):
    read: Callable
    choose: Callable
    write: Callable
    countable: bool
    ask_for_mask: Callable | None  # its `action_masks`


def converters(env: Any) -> _Converters:
    """They are kept, since making them would take longer than a short episode."""
    if "_flappy" not in vars(env):
        seen, actions = env.observation_space, env.action_space
        has_one = env.has_wrapper_attr("action_masks")
        method = env.get_wrapper_attr("action_masks") if has_one else None
        method = method if callable(method) else None
        env._flappy = _Converters(
            spaces.reader(seen),
            spaces.chooser(actions),
            spaces.writer(actions),
            spaces.is_countable(seen),
            method,
        )
    return env._flappy


def deciding(recipe: Recipe, env: Any, network: Callable) -> Decide:
    _, choose, _, _, method = converters(env)
    if recipe.masks and method:
        return lambda seen, _, info: choose(network(seen), method())
    key = "action_mask" if recipe.masks else None
    return lambda seen, _, info: choose(network(seen), info.get(key))


def borrowed(recipe: Recipe, fresh: bool) -> AbstractContextManager[Any]:
    return closing(make(recipe)) if fresh else nullcontext(_kept(recipe))


_films: dict[Hashable, tuple[Any, int]] = {}  # an environment, and the steps that it has taken


def render(recipe: Recipe, film: Hashable, seed: int, actions: np.ndarray) -> np.ndarray:
    """The picture [rows, columns, 3] after these actions. The same `film` goes on from its last."""
    if "rgb_array" not in _kept(recipe).metadata.get("render_modes", ()):
        raise Unsupported(f"{recipe.name} has no render_mode rgb_array")
    env: Any
    env, taken = _films.pop(film, (None, len(actions) + 1))
    if taken > len(actions):
        env, taken = env or make(recipe, render_mode="rgb_array"), 0
        seed_globals(seed)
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

    def decide(seen: np.ndarray, steps: int, info: dict) -> Any:
        return actions[steps % len(actions)]

    return play_episode(recipe, env, decide, seed, max_steps, note), last[0]


def play_episode(
    recipe: Recipe, env: Any, decide: Decide, seed: int, max_steps: int, note: Note | None
) -> Moment:
    read, _, write, countable, _ = converters(env)
    _raise_time_limit(recipe, env, max_steps)
    seed_globals(seed)
    observation, info = env.reset(seed=seed)
    seen, score, bonus, steps, cause = read(observation), 0.0, 0.0, 0, RUNNING
    places: set[int] = set()
    told = dict(info)  # each key's last value

    def moment(named: Mapping[str, float]) -> Moment:
        return Moment(score, steps, cause, {**named, "bonus": float(bonus), "places": len(places)})

    while cause == RUNNING and steps < max_steps:
        if countable:
            places.add(hash(seen.tobytes()))
        elif not math.isfinite(seen.dot(seen)) and not np.isfinite(seen).all():  # `dot` is quick
            raise _not_finite(recipe, "an observation", steps, seed)
        action = decide(seen, steps, info)
        if note:
            note(moment(dict.fromkeys(recipe.info, 0)), seen, action)
        heartbeat.beat()
        observation, reward, terminated, truncated, info = env.step(write(action))
        seen, score, steps = read(observation), score + float(reward), steps + 1
        bonus += info.get("reward_survive", 0)  # MuJoCo's tasks give it just for staying up
        if recipe.info:
            told |= info
        cause = TERMINATED if terminated else TRUNCATED if truncated else RUNNING
        if not math.isfinite(score):
            raise _not_finite(recipe, "a reward", steps, seed)
    heartbeat.beat()
    end = moment({key: _number(told, key, cut_short=cause == RUNNING) for key in recipe.info})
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


def _number(info: dict, key: str, cut_short: bool) -> float:
    """Infinity stands for NaN, which never repeats, and for a key that may yet have come."""
    try:
        value = math.inf if cut_short and key not in info else float(info[key])
        return math.inf if math.isnan(value) else value
    except (KeyError, TypeError, ValueError):
        known = [name for name, value in info.items() if np.ndim(value) == 0]
        raise BadInput(
            f"`info` has no number {key}; it has {', '.join(map(str, known)) or 'none'}"
        ) from None


def _not_finite(recipe: Recipe, what: str, steps: int, seed: int) -> BadInput:
    return OwnCodeFailed(
        f"{recipe.name} gave {what} of NaN or infinity at step {steps:,} of seed {seed}"
    )


@functools.lru_cache(maxsize=4)
def _spec(recipe: Recipe) -> Any:
    spec = unpack(recipe.spec)
    if isinstance(spec.entry_point, str):
        with heartbeat.allowing(STARTING_SECONDS):
            spec.entry_point = load_env_creator(spec.entry_point)
    return spec


def make(recipe: Recipe, **kwargs: Any) -> Any:
    spec = _spec(recipe)
    heartbeat.beat()
    seed_globals(0)  # so that every worker's is the same
    try:
        env = gymnasium.make(spec, **kwargs)
    except TypeError as error:
        if "gymnasium.Env" not in str(error):
            raise
        raise BadInput(f"{recipe.name} is no gymnasium.Env: {OLD_GYM}") from None
    heartbeat.beat()
    return env


_kept = functools.lru_cache(maxsize=4)(make)
