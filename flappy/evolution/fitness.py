"""Fitness functions, chosen by `fitness=NAME`. docs/own-parts.md shows how to add your own.

Each turns an Outcome into a value for every episode, [P, E]. An individual's fitness is its mean
over the episodes, and higher is better.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from flappy.games import WON, Outcome


def score(outcome: Outcome) -> Tensor:
    return outcome.score


def score_then_steps(outcome: Outcome) -> Tensor:
    """The score. Of equal scores, a longer life ranks higher, and so does a quicker win."""
    steps = outcome.steps.double()
    pace = torch.where(outcome.cause == WON, -steps, steps) / (steps + 1000)  # between -1 and 1
    # Mean scores that are whole numbers differ by at least 1 / E, which pace can't make up.
    weight = 1e-12 if outcome.score.is_floating_point() else 1 / (2 * steps.shape[1])
    return outcome.score + weight * pace


def lead(outcome: Outcome) -> Tensor:
    """For two players. Of equal leads, a quicker win ranks higher, and so does a slower loss."""
    haste = 1000 / (outcome.steps.double() + 1000)
    weight = 1e-12 if outcome.score.is_floating_point() else 1 / (2 * haste.shape[1])
    return outcome.score + weight * haste * outcome.score.sign()


def lead_rate(outcome: Outcome) -> Tensor:
    """The lead in a thousand steps. It still tells players apart where all win by the most."""
    return 1000 * outcome.score.double() / outcome.steps


def steps(outcome: Outcome) -> Tensor:
    return outcome.steps


def progress(outcome: Outcome) -> Tensor:
    """`steps − miss`. A bird's `miss` is how far it died from the gap's centre, over the gap."""
    return outcome.steps.double() - outcome.counters.get("miss", 0) * ~outcome.survived


def distance(outcome: Outcome) -> Tensor:
    """The distance flown, minus the distance that was left to the far end of the next gap."""
    return outcome.counters["distance"] - outcome.counters["gap_distance"]


def neurosnake(outcome: Outcome) -> Tensor:
    """Food eaten, and up to 10 more for having found it quickly."""
    steps_to_a_food = outcome.counters["fed_at"].double() / outcome.score.clamp(min=1)
    bonus = (10 - 10 * steps_to_a_food / 150).clamp(min=0)
    return outcome.score + bonus * (outcome.score > 0)


def safe_food(outcome: Outcome) -> Tensor:
    """Food eaten, discounted by the risks of starving that a snake on `lanes` took for it."""
    return outcome.counters["safe_food"]


def earned(outcome: Outcome) -> Tensor:
    """The return, less nine tenths of the bonus that MuJoCo's tasks give for staying up.

    With all of it, standing still is a trap. With none, a task that has no other reward is lost.
    """
    return outcome.score - 0.9 * outcome.counters["bonus"]


def curious(outcome: Outcome) -> Tensor:
    """`earned`. Of equal returns, that of the player who saw more different things ranks higher.

    Where only a far goal pays, nothing else would tell the first players apart.
    """
    return earned(outcome) + 1e-9 * outcome.counters["places"]


def steady(outcome: Outcome) -> Tensor:
    """`log(steps)`, and for a survivor up to 1 more, the less it was wobbling at the end.

    Among those that last a short course, that favours the ones that would last for ever.
    """

    return outcome.steps.double().log() + outcome.survived / (1 + 4 * outcome.counters["wobble"])


FITNESS: dict[str, Callable[[Outcome], Tensor]] = {
    "progress": progress,
    "score": score,
    "score_then_steps": score_then_steps,
    "lead": lead,
    "lead_rate": lead_rate,
    "steps": steps,
    "distance": distance,
    "neurosnake": neurosnake,
    "safe_food": safe_food,
    "earned": earned,
    "curious": curious,
    "steady": steady,
}
