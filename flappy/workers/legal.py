"""Keeping a network to the legal actions. The same lines serve torch and NumPy."""

from collections.abc import Sequence
from typing import Any

LARGEST = 3e38  # near float32's limit
NUMBER = 0  # among `choices`: no choice, but a continuous action


def logits_for(choices: int) -> int:
    """One logit's sign chooses between two actions."""
    return 1 if choices in (NUMBER, 2) else choices


def only_legal(library: Any, logits: Any, legal: Any, choices: Sequence[int]) -> Any:
    """Logits [..., L] by which the usual rules choose no illegal action.

    An action is made of parts, each with so many `choices`. `legal` [..., sum(choices)] has a bool
    for each. If none of a part's is legal, its first is chosen.
    """
    parts, logit, flag = [], 0, 0
    for count in choices:
        own, flags = logits[..., logit : logit + logits_for(count)], legal[..., flag : flag + count]
        if count == 2:
            own = library.where(
                flags[..., 1:], library.where(flags[..., :1], own, LARGEST), -LARGEST
            )
        elif count != NUMBER:
            own = library.where(
                flags, library.where(own > -LARGEST / 2, own, -LARGEST / 2), -LARGEST
            )
        parts.append(own)
        logit, flag = logit + logits_for(count), flag + count
    return parts[0] if len(parts) == 1 else library.concatenate(parts, -1)
