"""All randomness derives from (seed, purpose, generation), so no generator is ever stored."""

import hashlib
import random
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numpy.random import mtrand


def derive(seed: int, purpose: str, generation: int = 0) -> int:
    """An independent 60-bit seed."""
    digest = hashlib.blake2b(f"{seed}/{purpose}/{generation}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 4


def generator(seed: int, purpose: str, generation: int, device: torch.device) -> torch.Generator:
    return torch.Generator(device).manual_seed(derive(seed, purpose, generation))


@contextmanager
def seeding_globals(seed: int) -> Iterator[None]:
    """Seed what `torch.randn`, `np.random` and `random` draw from, and put it back afterwards.

    A user's own code runs in this, so that its run repeats, and resumes, exactly.
    """
    generators = [torch.default_generator, *torch.cuda.default_generators]
    torchs, pythons = [each.get_state() for each in generators], random.getstate()
    numpys = mtrand.get_bit_generator()  # swapping it is far quicker than copying its state
    for each in generators:
        each.manual_seed(seed)
    mtrand.set_bit_generator(np.random.SFC64(seed))
    random.seed(seed)
    try:
        yield
    finally:
        for each, state in zip(generators, torchs, strict=True):
            each.set_state(state)
        mtrand.set_bit_generator(numpys)
        random.setstate(pythons)


def checksum(genome: torch.Tensor) -> int:
    return zlib.crc32(genome.cpu().numpy().data)
