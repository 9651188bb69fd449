"""The range of each value that a bird observes."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from flappy.games import Courses
from flappy.games.bird.pipes import Pipes
from flappy.games.bird.rules import BirdRules


def observation_bounds(rules: BirdRules) -> tuple[Tensor, Tensor]:
    """The lowest and highest of each value, which it has at some corner of the state space."""
    if rules.observation in ("frame", "view"):
        return torch.zeros(rules.observation_shape), torch.ones(rules.observation_shape)
    u = rules.units
    # More than a live bird can have gained by falling through the whole field.
    top_speed = math.isqrt(2 * u.gravity * (u.floor - u.ceiling)) + 2 * u.gravity
    ys = [u.ceiling + u.flap_speed * u.ceiling_kills, u.floor + top_speed]  # where it can die
    tops = [u.gap_top_min, u.gap_top_min + (u.gap_choices - 1) * u.gap_top_step]
    ranges = [ys, [u.flap_speed, top_speed], *[tops] * len(rules.window)]
    corners = torch.cartesian_prod(*torch.tensor(ranges, dtype=torch.int32))[None]
    start = rules.reset(Courses.test(1), 1)
    birds = replace(start, y=corners[..., 0], speed=corners[..., 1], gap_tops=corners[..., 2:])
    xs = (u.score_x + 1, max(u.first_pipe_x, u.score_x + u.spacing))  # of the next pipe
    views = torch.cat([rules.senses(birds, Pipes(0, x)) for x in xs])
    return views.amin((0, 1)), views.amax((0, 1))
