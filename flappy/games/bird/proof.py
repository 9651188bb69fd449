"""The proof of immortality: what a search that follows both sides of every tie shows."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from flappy.games.bird import frame
from flappy.games.bird.brains import Brain
from flappy.games.bird.rules import BirdRules
from flappy.games.bird.search import OverBudget, Search, top_speed
from flappy.games.courses import Courses
from flappy.games.extras import Proof
from flappy.models.rounding import tie_margin
from flappy.policies import Population


def prove(
    rules: BirdRules, brain: Brain, player: Population, budget: int, progress: Callable[[int], None]
) -> Proof:
    margin = tie_margin(player.network, player.genomes[0], _largest_observation(rules))
    search = Search(rules, brain, margin, budget, progress)
    try:
        death = search.find_death(follow_ties=True)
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


def _largest_observation(rules: BirdRules) -> Tensor:
    """A bound on the size of each value: the largest at the corners of the state space."""
    if rules.observation == "frame":
        largest = torch.full(rules.observation_shape, frame.PIPE)
        largest[..., rules.grid.bird_column] = frame.BIRD
        return largest
    u = rules.units
    tops = [u.gap_top_min, u.gap_top_min + (u.gap_choices - 1) * u.gap_top_step]
    ranges = [[u.ceiling, u.floor], [u.flap_speed, top_speed(u)], *[tops] * len(rules.window)]
    corners = torch.cartesian_prod(*torch.tensor(ranges, dtype=torch.int32))[None]
    start = rules.reset(Courses.test(1), 1)
    birds = replace(start, y=corners[..., 0], speed=corners[..., 1])
    birds = replace(birds, gap_tops=corners[..., 2:])
    first_score = -((u.score_x - u.first_pipe_x) // u.pipe_speed)
    times = (0, 1, first_score - 1, first_score)
    views = torch.cat([rules.observe(replace(birds, time=time)) for time in times])
    # Later pipes come within one step of where the first two were.
    return views.abs().amax((0, 1)) + (views[1] - views[0]).abs().amax(0)
