"""How a game behaved when a checkpoint was saved, so that changed rules are noticed.

Some fixed networks, and the champion, play a few courses. Each episode leaves a *mark*: its score,
steps, cause and last observation. An edit that changes no behaviour changes no mark.
"""

import functools
import platform
from collections import deque
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from flappy.config.schema import Config
from flappy.engines import PythonGame, make_engine
from flappy.games import ALIVE, Courses
from flappy.parsing.checked import Checked
from flappy.runs.report import Champion
from flappy.system.seeds import checksum

_NETWORKS, _COURSES = 6, 4
_EARLY, _LATE = 8, 4096  # steps
_MOST_IN_WORKERS = 64  # whose steps take a thousand times as long
_PLATFORM = f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()} {torch.__version__}"

Marks = tuple[float, ...]


@dataclass(frozen=True)
class Behaviour(Checked):
    early: Marks
    late: Marks
    champion: Marks
    weights: int  # the champion's checksum, since a user may edit it
    platform: str

    def has_changed(self, config: Config, genome: Tensor | None) -> bool:
        if not self.early:
            return False
        probe = Probe(config)
        if _differ(self.early, probe.early):
            return True
        if self.platform != probe.platform:  # floats round differently, and long games drift apart
            return False
        if genome is not None and checksum(genome) == self.weights:
            now = probe.late + probe.marks(genome[None], _LATE)
            return _differ(_living_views(self.late + self.champion), _living_views(now))
        return _differ(_living_views(self.late), _living_views(probe.late))


class Probe:
    """One that is `blind` leaves no marks, and nor does a game that can't be cut short."""

    def __init__(self, config: Config, blind: bool = False) -> None:
        self._config, size, self.platform = config, config.network.size, _PLATFORM
        self._blind = blind or not getattr(config.game, "can_be_cut_short", True)
        # A course's draws are the same on every machine, which torch's are not.
        rows, genes = torch.arange(_NETWORKS)[:, None], torch.arange(size)
        weights = Courses.validation(_NETWORKS, 1).draw(rows, genes, 257, -128) / 128
        self._networks = config.network.with_weights(weights)
        if self._blind:
            return
        wanted = "tensor" if config.engine == "tensor" else "auto"
        players = config.players(self._networks)
        self._engine = make_engine(config.game, players, wanted, "cpu", threads=1, quiet=True)
        self.platform = f"{_PLATFORM} {self._engine.name}"

    @functools.cached_property
    def early(self) -> Marks:
        return self.marks(self._networks, _EARLY)

    @functools.cached_property
    def late(self) -> Marks:
        return self.marks(self._networks, _LATE)

    def refresh(self) -> None:
        """Go by the rules as they are now."""
        if not self._blind:
            self._engine.refresh()
        for marks in ("early", "late"):
            vars(self).pop(marks, None)

    def behaviour(self, champion: Champion | None) -> Behaviour:
        if champion is None:
            return Behaviour(self.early, self.late, (), -1, self.platform)
        own = self.marks(champion.genome[None], _LATE)
        return Behaviour(self.early, self.late, own, checksum(champion.genome), self.platform)

    def marks(self, genomes: Tensor, steps: int) -> Marks:
        if self._blind:
            return ()
        game, players = self._config.game, self._config.players(genomes)
        courses, steps = Courses.validation(_COURSES, 0), min(steps, self._config.max_steps)
        if isinstance(game, PythonGame):
            steps = min(steps, _MOST_IN_WORKERS)
        end = deque(self._engine.trace(players, courses, steps), maxlen=1)[0].end
        seen = game.observe(end).flatten(2).nan_to_num(0, 0, 0).double()
        view = (seen * torch.arange(1, 1 + seen.shape[-1]).double().sqrt()).sum(-1)
        facts = [*game.outcome(end).tensors()[:3], view]
        return tuple(torch.stack([fact.double() for fact in facts], -1).flatten().tolist())


def _living_views(marks: Marks) -> Marks:
    """Without what the dead see long after their death, which depends on the engine."""
    rows = np.reshape(marks, (-1, 4))
    return tuple(np.where((rows[:, 2:3] > ALIVE) & (np.arange(4) == 3), 0, rows).flat)


def _differ(before: Marks, now: Marks) -> bool:
    """Whether more than one episode differs. One may, by rounding near a tie."""
    if len(before) != len(now):
        return True
    alike = np.isclose(np.reshape(before, (-1, 4)), np.reshape(now, (-1, 4)), 1e-4, 1e-5)
    return bool((~alike.all(1)).sum() > 1)
