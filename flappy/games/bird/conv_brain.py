"""look_up.py's sums, for the proof's search."""

from typing import NamedTuple

import numpy as np

from flappy.games.bird import frame, look_up
from flappy.games.bird.brains import Brain
from flappy.games.bird.kernel import Flock
from flappy.games.bird.pipes import Pipes
from flappy.games.bird.rules import BirdRules
from flappy.games.bird.settings import Units
from flappy.kernels import inlined
from flappy.models import Population


class ConvMemory(NamedTuple):
    grid: frame.Grid
    gaps: int
    first_gap: int
    first_bird_term: int
    beside: tuple[int, int]
    terms: np.ndarray


class ConvBrain(Brain):
    """For one individual."""

    def __init__(self, rules: BirdRules, player: Population) -> None:
        self.window = rules.window
        terms = look_up.look_up(rules, player.network).terms(player.genomes)[0].numpy()
        layout, _ = look_up.plan(rules, player.network.model.kernel_size)
        gaps, beside = layout.gaps, (layout.beside.start, layout.beside.stop)
        self._memory = ConvMemory(
            rules.grid, len(gaps), gaps.start, layout.first_bird_term, beside, terms
        )

    def memory(self, individuals: slice) -> ConvMemory:
        return self._memory

    @staticmethod
    @inlined
    def seat(memory: ConvMemory, lane: int, individual: int) -> None:
        pass

    @staticmethod
    @inlined
    def decide(u: Units, memory: ConvMemory, flock: Flock, count: int, pipes: Pipes) -> None:
        grid, gaps, first_gap, first_bird_term, beside, terms = memory
        for lane in range(count):
            total, bird_term = np.float32(0), first_bird_term
            for row in range(max(0, flock.next_row - pipes.score), len(flock.gap_tops)):
                left = frame.left_column(u, grid, pipes.x + (row - flock.next_row) * u.spacing)
                if not -grid.pipe_columns < left < grid.columns:
                    continue
                top = flock.gap_tops[row, lane] - u.ceiling
                gap = (2 * top * grid.rows + u.height) // (2 * u.height) - first_gap
                total += terms[1 + (left + grid.pipe_columns) * gaps + gap]
                if beside[0] <= left < beside[1]:
                    bird_term = first_bird_term + (1 + (left - beside[0]) * gaps + gap) * grid.rows
            row = (flock.y[lane] + grid.bird_middle - u.ceiling) * grid.rows // u.height
            flock.logit[lane] = total + terms[bird_term + min(max(row, 0), grid.rows - 1)]
