"""All randomness derives from (seed, purpose, generation), so no generator is ever stored."""

import hashlib
import zlib

import torch


def derive(seed: int, purpose: str, generation: int = 0) -> int:
    """An independent 60-bit seed."""
    digest = hashlib.blake2b(f"{seed}/{purpose}/{generation}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 4


def generator(seed: int, purpose: str, generation: int, device: torch.device) -> torch.Generator:
    return torch.Generator(device).manual_seed(derive(seed, purpose, generation))


def checksum(genome: torch.Tensor) -> int:
    return zlib.crc32(genome.cpu().numpy().data)
