"""Random graphs, and a slow way to run them that walks their links and shares no code with ours."""

import math
import random

import torch

ACTIVATIONS = {
    "tanh": math.tanh,
    "sigmoid": lambda x: 1 / (1 + math.exp(-x)),
    "relu": lambda x: max(x, 0.0),
}


def random_graph(network, seed, most_hidden=6):
    """A state_dict, with disabled links, dead ends, nodes that nothing feeds, and any cycles."""
    rng, inputs, outputs = random.Random(seed), network.inputs, network.layout.outputs
    first_hidden, hidden = 1 + inputs + outputs, rng.randint(0, most_hidden)
    order = [*range(first_hidden, first_hidden + hidden), *range(1 + inputs, first_hidden)]
    pairs = [(source, target) for source in range(1 + inputs) for target in order]
    for i, source in enumerate(order):
        ahead = order[i + 1 :] if i < hidden else []
        pairs += [(source, target) for target in (order if network.model.recurrent else ahead)]
    pairs = rng.sample(pairs, rng.randint(1, min(len(pairs), 40)))
    return {
        "marks": torch.arange(1, hidden + 1),
        "innovation": torch.arange(1, len(pairs) + 1),
        "source": torch.tensor([source for source, _ in pairs]),
        "target": torch.tensor([target for _, target in pairs]),
        "weight": torch.tensor([rng.gauss(0, 1) for _ in pairs]),
        "enabled": torch.tensor([rng.random() < 0.8 for _ in pairs]),
        "input_gain": torch.tensor([rng.choice([1, 0.5]) for _ in range(inputs)]).float(),
        "input_shift": torch.tensor([rng.choice([0, 0.25]) for _ in range(inputs)]).float(),
        "output_gain": torch.full((outputs,), rng.choice([1.0, 0.5])),
        "output_shift": torch.full((outputs,), rng.choice([0.0, 0.1])),
    }


def walker(graph, activation):
    """A function from one observation to its logits, which remembers its nodes' last values."""
    graph, activate = {k: v.tolist() for k, v in graph.items()}, ACTIVATIONS[activation]
    inputs, last = len(graph["input_gain"]), {}
    outputs = range(1 + inputs, 1 + inputs + len(graph["output_gain"]))
    links = list(zip(*(graph[k] for k in ("source", "target", "weight", "enabled")), strict=True))

    def step(seen):
        scales = zip(seen, graph["input_gain"], graph["input_shift"], strict=True)
        given = [1, *(x * gain + shift for x, gain, shift in scales)]

        def total(node):
            return sum(w * carried(s, node) for s, t, w, on in links if on and t == node)

        def carried(source, target):
            if source <= inputs:
                return given[source]
            if source in outputs or (source >= target and target not in outputs):
                return last.get(source, 0)
            return activate(total(source))

        totals = {n: total(n) for n in range(outputs.start, outputs.stop + len(graph["marks"]))}
        last.update({node: activate(value) for node, value in totals.items()})
        scales = zip(outputs, graph["output_gain"], graph["output_shift"], strict=True)
        return [totals[node] * gain + shift for node, gain, shift in scales]

    return step
