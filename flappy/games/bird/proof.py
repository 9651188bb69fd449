"""The proof of immortality: what a search that follows both sides of every tie shows."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from flappy.games import Courses
from flappy.games.bird.brains import Brain
from flappy.games.bird.pipes import Pipes
from flappy.games.bird.rules import BirdRules
from flappy.games.bird.search import OverBudget, Search, top_speed
from flappy.games.interfaces import Proof
from flappy.models import Population
from flappy.models.dense import Conv
from flappy.models.rounding import tie_margin


def prove(
    rules: BirdRules, brain: Brain, player: Population, budget: int, progress: Callable[[int], None]
) -> Proof:
    # A worst-case bound on a conv network's long sums is too wide to prove anything, so its
    # verdict rests on the fused engine's own arithmetic.
    low, high = observation_bounds(rules)
    exact, largest = isinstance(player.network.model, Conv), torch.maximum(-low, high)
    margin = 0.0 if exact else tie_margin(player.network, player.genomes[0], largest)
    search = Search(rules, brain, margin, budget, progress)
    try:
        death = search.find_death(follow_ties=not exact)
        if death is None:
            return Proof(True, search.states, margin)
        if death.behind_a_tie:
            death = search.find_death(follow_ties=False)
        if death:
            return Proof(False, search.states, margin, draws=death.draws, steps=death.steps)
    except OverBudget as over:
        return Proof(None, search.states, margin, str(over), over_budget=True)
    reason = f"it dies only if rounding flips a logit that is within {margin:.2g} of a tie"
    return Proof(None, search.states, margin, reason)


def observation_bounds(rules: BirdRules) -> tuple[Tensor, Tensor]:
    """The lowest and highest of each value, which it has at some corner of the state space."""
    if rules.observation in ("frame", "view"):
        return torch.zeros(rules.observation_shape), torch.ones(rules.observation_shape)
    u = rules.units
    ys = [u.ceiling + u.flap_speed * u.ceiling_kills, u.floor + top_speed(u)]  # where it can die
    tops = [u.gap_top_min, u.gap_top_min + (u.gap_choices - 1) * u.gap_top_step]
    ranges = [ys, [u.flap_speed, top_speed(u)], *[tops] * len(rules.window)]
    corners = torch.cartesian_prod(*torch.tensor(ranges, dtype=torch.int32))[None]
    start = rules.reset(Courses.test(1), 1)
    birds = replace(start, y=corners[..., 0], speed=corners[..., 1], gap_tops=corners[..., 2:])
    xs = (u.score_x + 1, max(u.first_pipe_x, u.score_x + u.spacing))  # of the next pipe
    views = torch.cat([rules.senses(birds, Pipes(0, x)) for x in xs])
    return views.amin((0, 1)), views.amax((0, 1))
