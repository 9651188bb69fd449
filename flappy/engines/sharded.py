"""Any engine, shared among ranks. Each rank holds the whole population, and plays its share."""

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from flappy.engines.engine import Engine, Segment
from flappy.engines.ranks import RankGroup
from flappy.errors import BadInput
from flappy.games import Courses, Outcome
from flappy.networks import Policy, Population
from flappy.system.deadline import OutOfTime

_COMPARED_GENOMES = 64


class ShardedEngine(Engine):
    """Plays this rank's share, and gathers the rest. Every rank must make the same calls."""

    def __init__(self, engine: Engine, group: RankGroup) -> None:
        self._engine, self._group = engine, group
        self.name, self.game, self.device = engine.name, engine.game, engine.device
        self.revision = 0  # the sum of the ranks', so that they all go on alike

    def play(self, policy: Policy, courses: Courses, max_steps: int) -> Outcome:
        if len(policy) >= len(courses):
            with self._in_step(policy):
                mine = self._engine.play(policy[self._share(len(policy))], courses, max_steps)
            return mine.with_tensors(self._gather(mine.tensors(), len(policy)))
        with self._in_step(policy):
            mine = self._engine.play(policy, courses[self._share(len(courses))], max_steps)
        whole = self._gather([values.T for values in mine.tensors()], len(courses))
        return mine.with_tensors([values.T.contiguous() for values in whole])

    def refresh(self) -> None:
        self._engine.refresh()

    def judge(self, policy: Policy, courses: Courses, max_steps: int, effort: float = 1) -> None:
        with self._in_step(policy):
            self._engine.judge(policy, courses, max_steps, effort)

    def trace(self, *arguments: Any, **named: Any) -> Iterator[Segment]:
        """Each rank plays all of it."""
        return self._engine.trace(*arguments, **named)

    def _share(self, total: int) -> Tensor:
        """Take every n-th index, since neighbours live about as long. The last may repeat."""
        rank, size = self._group.rank, self._group.size
        return torch.arange(rank, -(-total // size) * size, size).clamp(max=total - 1)

    def _gather(self, shares: list[Tensor], total: int) -> list[Tensor]:
        """Undo `_share` along the first axis. All go in one message, as bytes."""
        flat = [_retyped(share, torch.uint8) for share in shares]
        everyone = self._group.gather(torch.cat(flat)).split([len(part) for part in flat], dim=1)
        wholes = []
        for part, share in zip(everyone, shares, strict=True):
            by_rank = _retyped(part, share.dtype).view(-1, *share.shape)
            wholes.append(by_rank.transpose(0, 1).flatten(0, 1)[:total])
        return wholes

    @contextmanager
    def _in_step(self, policy: Policy) -> Iterator[None]:
        """After the block, end all ranks' work if one is out of time, or has another population.

        That happens on machines that round differently.
        """
        late, sample = False, b""
        try:
            yield
        except OutOfTime:
            late = True
        if isinstance(policy, Population):
            stride = math.ceil(len(policy) / _COMPARED_GENOMES)
            sample = policy.genomes[::stride].cpu().numpy().tobytes()
        mine = torch.tensor([zlib.crc32(sample), self._engine.revision, late])
        checksums, revisions, lates = self._group.gather(mine).T
        self.name, self.revision = self._engine.name, int(revisions.sum())
        if len(checksums.unique()) > 1:
            raise BadInput(
                "the ranks have bred different populations: they need the same kind of "
                "processor, and the same versions of flappy and torch"
            )
        if lates.any():
            raise OutOfTime


def _retyped(values: Tensor, dtype: torch.dtype) -> Tensor:
    """A flat copy of the same bytes."""
    return values.flatten().clone(memory_format=torch.contiguous_format).view(dtype)
