"""What a worker finds out about an environment before a run, by trying it."""

import functools
import zlib
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np

from flappy.errors import BadInput, blaming
from flappy.gymnasium import spaces
from flappy.gymnasium.episodes import (
    OLD_GYM,
    TERMINATED,
    Recipe,
    borrowed,
    converters,
    deciding,
    make,
    play_episode,
)
from flappy.system.draws import seed_globals
from flappy.workers.legal import logits_for
from flappy.workers.playing import RUNNING, Moment, unrepeatable_line

_TRIAL_SEEDS, _TRIAL_STEPS = (0, 1, 2), 200
_LENGTH_TRIALS = 16  # episodes
_SMALL = 16  # whole numbers up to this are taken for the codes of things, and not for amounts


def describe(recipe: Recipe) -> dict[str, Any]:
    """Its spaces, frame rate and step limit, and the parts of its observation that are text."""
    with closing(make(recipe)) as env:
        with blaming(f"{recipe.name} can't be played"):
            described = spaces.describe(env.observation_space, env.action_space)
        has_a_mask = any(info.get("action_mask") is not None for info in _first_infos(recipe, env))
        masked = recipe.masks and bool(has_a_mask or converters(env).ask_for_mask)
        small = described["countable"] and all(
            largest <= _SMALL for *_, largest in _trial(recipe, 0)
        )
        return {
            "spaces": described | {"masked": masked, "small": small},
            "fps": env.metadata.get("render_fps"),
            "step_limit": recipe.step_limit or (env.spec and env.spec.max_episode_steps),
            "texts": spaces.texts(env.observation_space),
        }


def _first_infos(recipe: Recipe, env: Any) -> list[dict]:
    """Of `reset` and of one `step`. It names any rule that they break, which play would not."""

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

    seed_globals(0)
    try:
        first = env.reset(seed=0)
    except TypeError as error:
        require("unexpected keyword" not in str(error), f"`reset` must take `seed`: {OLD_GYM}")
        raise
    check("reset", first, ["observation", "info dict"])
    decide = deciding(recipe, env, lambda seen: np.zeros(_outputs(env), np.float32))
    result = env.step(converters(env).write(decide(first[0], 0, first[1])))
    check("step", result, ["observation", "reward", "terminated", "truncated", "info dict"])
    require(np.ndim(result[1]) == 0, "`step` must give one number as its reward, and not an array")
    return [first[-1], result[-1]]


def natural_length(recipe: Recipe, limit: int) -> tuple[int, bool]:
    """The steps of the longest episode that ended by itself, and whether all did within `limit`.

    The players are random linear networks, as a first generation has. They play until one's
    episode doesn't end, or until they have taken so many steps in all.
    """
    env, random, lengths = make(recipe), np.random.default_rng(0), [0]
    shape = (_outputs(env), len(spaces.reader(env.observation_space)(env.reset(seed=0)[0])) + 1)
    cause = TERMINATED
    while cause != RUNNING and len(lengths) <= _LENGTH_TRIALS and sum(lengths) < limit:
        weights = random.standard_normal(shape, np.float32)
        decide = deciding(recipe, env, lambda seen, w=weights: w[:, 1:] @ seen + w[:, 0])
        _, steps, cause, _ = play_episode(recipe, env, decide, len(lengths), limit, None)
        lengths.append(steps if cause != RUNNING else 0)
    env.close()
    return max(lengths), cause != RUNNING


def keeps_state(recipe: Recipe) -> bool:
    """Whether an episode depends on those before it. BadInput if its seed can't fix it at all."""
    new = [_repeated(recipe, functools.partial(_trial, recipe, seed)) for seed in _TRIAL_SEEDS]
    return 2 * new != [_trial(recipe, seed, fresh=False) for seed in 2 * _TRIAL_SEEDS]


def _repeated(recipe: Recipe, episode: Callable[[], Any]) -> Any:
    if (first := episode()) != episode():
        recipe.cannot_repeat(unrepeatable_line(episode))
    return first


def _trial(recipe: Recipe, seed: int, fresh: bool = True) -> list[tuple]:
    """What a short episode of random actions shows at each step."""
    marks, random = [], np.random.default_rng(seed)

    def note(moment: Moment, seen: np.ndarray, action: Any) -> None:
        marks.append((moment, zlib.crc32(seen.tobytes()), float(np.abs(seen).max())))

    def at_random(seen: np.ndarray) -> np.ndarray:
        return random.standard_normal(logits, np.float32)

    with borrowed(recipe, fresh) as env:
        logits = _outputs(env)
        play_episode(recipe, env, deciding(recipe, env, at_random), seed, _TRIAL_STEPS, note)
    return marks


def _outputs(env: Any) -> int:
    described = spaces.describe(env.observation_space, env.action_space)
    return described["actions"] if described["bounds"] else logits_for(described["actions"])
