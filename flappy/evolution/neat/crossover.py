"""Crossover between graphs of different shapes, whose links are lined up by innovation number."""

import numpy as np

from flappy.networks.graph.genes import BIAS, MOST_INNOVATIONS, Graphs


def cross(
    children: Graphs,
    parents: Graphs,
    fitter: np.ndarray,
    weaker: np.ndarray,
    stay_disabled: float,
    random: np.random.Generator,
) -> None:
    """Change each child, which begins as a copy of the row `fitter` of `parents`, in place.

    A link that both parents have takes its weight from either one. Those that only one has come
    from the fitter, so a child has that parent's shape, and no crossover can make a cycle.
    """
    pairs = np.flatnonzero(fitter != weaker)
    if not len(pairs):
        return
    # Every graph's links are in order of innovation, so one sorted list holds all the parents'.
    owner, link = _links(parents.links)
    known = owner * (MOST_INNOVATIONS + 1) + parents.innovation[owner, link].astype(np.int64)
    pair, own = _links(children.links[pairs])
    child = pairs[pair]
    mate = weaker[child]
    wanted = mate * (MOST_INNOVATIONS + 1) + children.innovation[child, own].astype(np.int64)
    place = known[:-1].searchsorted(wanted)
    matching, theirs = known[place] == wanted, link[place]

    taken = matching & (random.random(len(child), np.float32) < 0.5)
    children.weight[child[taken], own[taken]] = parents.weight[mate[taken], theirs[taken]]
    if children.activation.size:  # a node's comes with its bias
        at = taken & (children.source[child, own] == BIAS)
        first = 1 + children.input_gain.shape[1]
        ours = children.target[child[at], own[at]].astype(int) - first
        nodes = parents.target[mate[at], theirs[at]].astype(int) - first
        children.activation[child[at], ours] = parents.activation[mate[at], nodes]
    disabled = (children.enabled[child, own] == 0) | (
        matching & (parents.enabled[mate, theirs] == 0)
    )
    children.enabled[child[disabled], own[disabled]] = (
        random.random(disabled.sum()) >= stay_disabled
    )


def _links(counts: np.ndarray) -> tuple[np.ndarray, ...]:
    """The row and the column of every link, for graphs with so many each."""
    return np.nonzero(np.arange(int(counts.max())) < counts[:, None])
