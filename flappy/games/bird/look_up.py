"""A shortcut for the one-layer conv network on `frame`: a few table look-ups a step.

A frame is background, a few pipes and one bird cell. While no window sees two pipes,

    logit = a term for each pipe (its column, its gap)
          + a term for the bird (its row, and the pipe beside it if there is one),

where the bird's term includes the empty frame's logit. Each individual's terms are computed once.
The shortcut is taken only while it gives the logits that the game's `observe` and the network's
module give, so it steps aside for an edit to either.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from flappy.errors import Unsupported
from flappy.games import Courses
from flappy.games.bird import frame
from flappy.games.bird.pipes import pipes_at
from flappy.games.bird.rules import BirdRules, BirdState
from flappy.games.interfaces import LookUp
from flappy.networks import Network
from flappy.networks.conv_terms import Difference, Terms, term_values

_MAX_KERNEL_SIZE = 5
_MAX_CELLS_COMPARED = 100_000_000
_TRIED_BIRDS, _TRIED_PIPES = 8, (0, 1, 2, 5, 20, 100, 10_000)
_ROUNDING = 1e-4  # as a share of the largest logit


class Layout(NamedTuple):
    """The order of the terms, after the empty frame's.

    First come the pipes', by left column and gap; then the bird's with no pipe beside it, by row;
    and then the bird's beside a pipe, by left column, gap and row.
    """

    gaps: range  # the rows at which a gap can begin
    lefts: range  # a pipe's left columns; at the first and the last it is just out of sight
    beside: range  # those at which it shares a window with the bird

    @property
    def first_bird_term(self) -> int:
        return 1 + len(self.lefts) * len(self.gaps)

    def place(self, left: Any, gap: Any) -> Any:
        """A pipe's term. A bird's terms beside that pipe are in the same order."""
        return left * len(self.gaps) + gap + (1 - self.lefts[0] * len(self.gaps) - self.gaps[0])


def look_up(rules: BirdRules, network: Network) -> LookUp:
    """The shortcut for this network, or Unsupported with the reason why it has none."""
    if not network.summed_window:
        raise Unsupported("look-ups take one entry in model.filters, model.stride=1 and no hidden")
    if rules.observation != "frame" or network.noise:
        raise Unsupported("look-ups take game.observation=frame, and no noise")
    layout, terms = plan(rules, network.summed_window)
    values = functools.partial(_term_values, network, layout, terms)
    logits = functools.partial(_logits, rules, layout)
    shortcut = LookUp(values, logits, lambda: _agrees(rules, network, shortcut))
    if not shortcut.agrees():
        raise Unsupported("look-ups give other logits than `observe` and the network do")
    return shortcut


@functools.lru_cache(maxsize=4)
def plan(rules: BirdRules, kernel_size: int) -> tuple[Layout, Terms]:
    u, grid, reach = rules.units, rules.grid, kernel_size - 1
    if u.spacing * grid.columns // u.width - grid.pipe_columns < 2 * reach:
        raise Unsupported(
            "game.pipe_spacing puts two pipes in one conv window, or both beside the bird"
        )
    highest, lowest = frame.gap_row(u, grid, torch.tensor(_gap_top_bounds(rules))).tolist()
    layout = Layout(
        gaps=range(highest, lowest + 1),
        lefts=range(-grid.pipe_columns, grid.columns + 1),
        beside=range(
            max(grid.bird_column - reach, 0) - grid.pipe_columns + 1,
            min(grid.bird_column + reach + 1, grid.columns),
        ),
    )
    count = layout.first_bird_term + (1 + len(layout.beside) * len(layout.gaps)) * grid.rows
    if kernel_size > _MAX_KERNEL_SIZE or count * grid.rows * grid.columns > _MAX_CELLS_COMPARED:
        raise Unsupported("the frame or model.kernel_size is too large for look-ups")
    return layout, Terms.of(_differences(grid, layout), (grid.rows, grid.columns), kernel_size)


def _gap_top_bounds(rules: BirdRules) -> tuple[int, int]:
    u = rules.units
    return u.gap_top_min, u.gap_top_min + (u.gap_choices - 1) * u.gap_top_step


def _differences(grid: frame.Grid, layout: Layout) -> Iterator[Difference]:
    def pictures(bird: Tensor, left: int, gap: Tensor) -> Tensor:
        bird, gap = torch.broadcast_tensors(bird, gap)
        return frame.draw(grid, bird, [left], gap[:, None])

    rows, gaps = torch.arange(grid.rows), torch.tensor(layout.gaps)
    no_bird, out_of_sight = torch.tensor([-1]), grid.columns
    empty = pictures(no_bird, out_of_sight, gaps[:1])
    for left in layout.lefts:
        yield pictures(no_bird, left, gaps), empty
    yield pictures(rows, out_of_sight, gaps[:1]), empty
    for left in layout.beside:
        for gap in gaps[:, None]:
            without_bird = pictures(no_bird, left, gap)
            yield pictures(rows, left, gap), without_bird


def _term_values(network: Any, layout: Layout, terms: Terms, genomes: Tensor) -> Tensor:
    values = term_values(network, terms, genomes)
    values[:, layout.first_bird_term :] += values[:, :1]
    return values


def _logits(
    rules: BirdRules, layout: Layout, state: BirdState, term: Callable[[Tensor], Tensor]
) -> Tensor:
    """[P, E]. Clamping the state changes nothing, but it lets the compiler keep to 32 bits."""
    u, grid, pipes = rules.units, rules.grid, pipes_at(rules.units, state.time)
    furthest = max(u.first_pipe_x, u.score_x + u.spacing)
    x: Any = torch.full_like(state.y, pipes.x).clamp(u.score_x, furthest).long()
    lefts: list[Any] = frame.left_columns(u, grid, pipes._replace(x=x), rules.window)
    gaps = frame.gap_row(u, grid, state.gap_tops.clamp(*_gap_top_bounds(rules)))
    row = frame.bird_row(u, grid, state.y.clamp(u.ceiling, u.floor))

    # The places of the pipes that are beside the bird come after `none`, and end with `last`.
    none = layout.place(layout.beside[0], layout.gaps[0]) - 1
    last = layout.place(layout.beside[-1], layout.gaps[-1])
    total, beside = torch.zeros(state.y.shape), torch.tensor(none)
    for left, gap in zip(lefts, gaps.unbind(-1), strict=True):
        place = layout.place(left.clamp(layout.lefts[0], layout.lefts[-1]), gap)
        total = total + term(place)
        beside = torch.where(place <= last, beside.maximum(place), beside)
    return total + term(layout.first_bird_term + (beside - none) * grid.rows + row)


@torch.no_grad()
def _agrees(rules: BirdRules, network: Network, shortcut: LookUp) -> bool:
    """Whether it gives the module's logits for a random player, at moments early and late."""
    u, generator = rules.units, torch.Generator().manual_seed(0)
    genome = network.with_inputs_hidden(torch.randn(1, network.size, generator=generator))
    terms, start = shortcut.terms(genome)[0], rules.reset(Courses.test(_TRIED_BIRDS), 1)
    seen, found = [], []
    for number, pipe in enumerate(_TRIED_PIPES):
        # Each pipe is at another stage of its way past the bird.
        flown = pipe * u.spacing + number * u.spacing // len(_TRIED_PIPES)
        time = (u.first_pipe_x - u.danger_max + flown) // u.pipe_speed if number else 0
        y = torch.randint(u.ceiling, u.floor + 1, start.y.shape, generator=generator).int()
        state = replace(start, time=time, steps=start.steps + time, y=y)
        seen.append(rules.observe(state))
        found.append(shortcut.logits(state, terms.take))
    wanted = network.batched(genome)(torch.cat(seen, dim=1))[..., 0]
    tolerance = _ROUNDING * float(wanted.abs().max())
    return torch.allclose(torch.cat(found, dim=1), wanted, rtol=0, atol=tolerance)
