"""One individual's network, laid out to be shown at work. The window and the page both draw it."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from flappy.games import Game, State
from flappy.games.senses import sensed
from flappy.games.sides import own
from flappy.networks import Network, Players, Population
from flappy.networks.wiring import Wiring

_MOST_UNITS, _MOST_MAPS = 32, 6  # shown of one layer


class Activity(NamedTuple):
    """At each of N steps."""

    units: np.ndarray  # [N, nodes]
    maps: list[np.ndarray]  # for each layer that is a picture: [N, maps, rows, columns], within ±1


class Diagram:
    """Its nodes are inputs, then hidden units, and then logits. Of a wide layer it has only some.

    A network that scores each action by itself is shown scoring the chosen one.
    """

    def __init__(self, game: Game, player: Population) -> None:
        network, genome = player.network, player.genomes[0]
        self._network, self._played = network, Population(*network.express(player.genomes))
        blank = torch.zeros(1, *network.input_shape), torch.zeros(1, self._played.network.memory)
        shapes = [values.shape[1:] for values in self._layers(*blank, torch.zeros(1).long())]
        wired = network.wiring(genome)
        self._as_maps = [not wired and len(shape) == 3 for shape in shapes]
        if wired:
            shown = wired.strongest(_MOST_UNITS)
        else:
            wired = _last_links(shapes, network.row_outputs, network.plain(genome))
            columns = (np.flatnonzero(wired.columns == n) for n in range(len(shapes) + 1))
            shown = np.concatenate([nodes[:_MOST_UNITS] for nodes in columns])
        places, first_output = wired.places(shown), len(wired.columns) - network.row_outputs
        if network.shared:  # its one output stands for each action's
            shown = np.r_[shown, first_output + 1 : first_output + network.rows]
            places = np.r_[places[:-1], _column_of_logits(network.rows)]
        self._shown, self.places = shown, places[shown]  # x and y, from 0 to 1

        linked = np.isin(wired.source, shown) & np.isin(wired.target, shown)
        self.source, self.target = (
            np.searchsorted(shown, ends[linked]) for ends in (wired.source, wired.target)
        )
        self.weight, self.recurrent = wired.weight[linked], wired.recurrent[linked]
        pictures = np.flatnonzero(self._as_maps).tolist()
        self.map_places = [n / len(shapes) for n in pictures]
        self.map_shapes = [(min(shapes[n][0], _MOST_MAPS), *shapes[n][1:]) for n in pictures]

        names, inputs = input_names(game, network), 0 if self._as_maps[0] else network.inputs
        self.inputs = [names[node] for node in shown if node < inputs]
        chooses = network.outputs == 1 and not game.action_bounds  # the second action, if above 0
        actions = range(1, 2) if chooses else range(network.outputs)
        self.actions = [actions[node - first_output] for node in shown if node >= first_output]
        hidden = any(math.prod(shape) for shape in shapes[1:])
        self.title = "inputs, hidden units and logits" if hidden else "inputs and logits"
        if network.shared:
            self.title += ", for the chosen action"
        if self.recurrent.any():
            self.title += "; arcs carry memory"

    @torch.no_grad()
    def logits(self, seen: Tensor, memory: Tensor) -> Tensor:
        """[N, outputs], for what `seen_by` gives [N, ...] and the memories [N, M] before that."""
        players = Players(self._played, len(seen))
        players.memory.copy_(memory)
        return players(seen[None])[0]

    def activity(self, seen: Tensor, memory: Tensor, actions: Tensor) -> Activity:
        layers = list(zip(self._layers(seen, memory, actions), self._as_maps, strict=True))
        units = [values.flatten(1) for values, is_a_map in layers if not is_a_map]
        maps = [values[:, :_MOST_MAPS] for values, is_a_map in layers if is_a_map]
        return Activity(
            torch.cat([*units, self.logits(seen, memory)], 1).numpy()[:, self._shown],
            [(m / m.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-9)).numpy() for m in maps],
        )

    @torch.no_grad()
    def _layers(self, seen: Tensor, memory: Tensor, actions: Tensor) -> list[Tensor]:
        """The inputs and each hidden layer, [N, ...]."""
        network, rows = self._played.network, torch.arange(len(seen)) * self._network.rows
        hidden = network.hidden_values(self._played.genomes[0], seen, memory)
        chosen = rows + actions if network.shared else rows
        return [values[chosen] for values in (seen.reshape(-1, *network.one_input), *hidden)]


def seen_by(network: Network, game: Game, state: State) -> Tensor:
    """The individuals' observations [P, E, ...], after the network's senses."""
    seen = sensed(network, state, own(game, state, game.observe(state)))
    return seen * network.input_mask if network.hidden_inputs else seen


def input_names(game: Game, network: Network) -> list[str]:
    names = [name.replace("_", " ") for name in game.observation_names]
    if len(names) != network.inputs:
        names = [f"input {i}" for i in range(network.inputs)]
    for i in network.hidden_inputs:
        names[i] += " (hidden)"
    return names


def _column_of_logits(count: int) -> np.ndarray:
    heights = 0.5 + (np.arange(count) - (count - 1) / 2) / max(count, 6)
    return np.stack([np.ones(count), heights], 1)


def _last_links(shapes: list[torch.Size], outputs: int, plain: nn.Module) -> Wiring:
    """Nodes for the layers that are no pictures, with links as far back as the units are plain."""
    sizes = [0 if len(shape) == 3 else math.prod(shape) for shape in shapes] + [outputs]
    firsts, ends, weights = np.cumsum([0, *sizes]), [np.zeros((2, 0), int)], [np.zeros(0)]
    linears = [part.weight for part in plain.modules() if isinstance(part, nn.Linear)]
    for column, weight in zip(range(len(shapes) - 1, 0, -1), reversed(linears), strict=False):
        if weight.shape != (sizes[column + 1], sizes[column]):
            break
        drawn = weight[:_MOST_UNITS, :_MOST_UNITS].detach().numpy()
        ends.append(np.indices(drawn.shape).reshape(2, -1) + firsts[[column + 1, column], None])
        weights.append(drawn.flatten())
    (target, source), columns = np.hstack(ends), np.repeat(np.arange(len(sizes)), sizes)
    straight = np.zeros(len(source), bool)
    return Wiring(columns, np.zeros(len(columns)), source, target, np.hstack(weights), straight)
