"""Random numbers that workers need too, so nothing here imports torch."""

import random
import statistics
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.random import mtrand

_LOW_BITS = 2**32 - 1
_TWISTER = np.random.MT19937(0)
_NOISE_STREAM = 0x5E45E5 << 32  # flipped in a course's seed, so that the game's draws are others
GAUSSIAN = tuple(statistics.NormalDist().inv_cdf((i + 0.5) / 4096) for i in range(4096))


def _mix(x: Any) -> Any:
    """Scramble 32 bits. Both multipliers are under 2**31, so int64 never overflows."""
    x = (x ^ (x >> 16)) * 0x21F0AAAD & _LOW_BITS
    x = (x ^ (x >> 15)) * 0x735A2D97 & _LOW_BITS
    return x ^ (x >> 15)


def random_draw(seed: Any, counter: Any, choices: Any) -> Any:
    """Uniform in range(choices), from int64 tensors or arrays."""
    bits = _mix(_mix(_mix(counter) ^ (seed & _LOW_BITS)) ^ (seed >> 32))
    return bits * choices >> 32


def noise_draw(seed: Any, counter: Any) -> Any:
    """An index into GAUSSIAN, the quantiles of N(0, 1), so that every engine finds the same."""
    return random_draw(seed ^ _NOISE_STREAM, counter, len(GAUSSIAN))


def seed_globals(seed: int, numpys: np.random.BitGenerator | None = None) -> None:
    """Seed what `random`, `np.random` and `torch.randn` draw from.

    By default NumPy's is of its usual kind, so a game's own `np.random.seed(7)` means the same.
    """
    random.seed(seed)
    mtrand.set_bit_generator(numpys or _TWISTER)
    if not numpys:
        np.random.seed(seed)
    for each in _torch_generators():
        each.manual_seed(seed)


@contextmanager
def seeding_globals(seed: int) -> Iterator[None]:
    """`seed_globals` for a block, after which the generators are as they were.

    A user's own code runs in this, so that its run repeats, and resumes, exactly.
    """
    torchs, pythons = {each: each.get_state() for each in _torch_generators()}, random.getstate()
    numpys = mtrand.get_bit_generator()  # swapping it is far quicker than copying its state
    seed_globals(seed, np.random.SFC64(seed))  # which takes a seed of 64 bits
    try:
        yield
    finally:
        for each, state in torchs.items():
            each.set_state(state)
        mtrand.set_bit_generator(numpys)
        random.setstate(pythons)


def _torch_generators() -> list:
    torch = sys.modules.get("torch")
    return [torch.default_generator, *torch.cuda.default_generators] if torch else []
