"""The panel beside a game: what the network sees, and what each of its layers makes of that."""

import itertools
from dataclasses import replace

import numpy as np
import pygame
import torch
from torch import Tensor, nn

from flappy.analysis.playback import Replay
from flappy.games import ALIVE, Game, State
from flappy.games.senses import sensed
from flappy.networks import Players, Population, expressed
from flappy.networks.dense import DenseNetwork
from flappy.networks.own_module import OwnNetwork
from flappy.networks.wiring import arc, wiring
from flappy.render.window import ACCENT, DIM, INK, Window

_NEUTRAL, _POSITIVE, _NEGATIVE = np.array([[42, 49, 62], [255, 171, 64], [79, 170, 255]])
_MOST_UNITS, _MOST_MAPS = 32, 6  # shown of one layer
_NAMES_WIDTH, _ACTIONS_WIDTH = 185, 130


class Panel:
    """Shows the network of the first individual that is still alive."""

    def __init__(self, replay: Replay) -> None:
        self._game, self._policy = replay.game, replay.policy
        self._players: Players | None = None  # only for a network with memory
        if isinstance(self._policy, Population) and self._policy.network.memory:
            self._players = Players(self._policy, 1)
            if replay.last:  # it has been remembering since the start
                earlier = replace(replay, last=None).moments()
                for moment in itertools.islice(earlier, max(0, replay.end.time - replay.last)):
                    self.leave(moment.state)

    @torch.no_grad()
    def leave(self, state: State) -> None:
        """The replay moves on from this state."""
        if self._players:
            self._players(self._seen(state))

    @torch.no_grad()
    def draw(self, window: Window, room: pygame.Rect, state: State) -> None:
        game, policy = self._game, self._policy
        player = int((state.cause[:, 0] == ALIVE).byte().argmax())
        state = state.select(torch.tensor([[player]]))
        seen = self._seen(state)[0, 0]
        if not isinstance(policy, Population):
            _draw_layers(window, room, game, [seen], [], "what a network would see")
        elif isinstance(policy.network, DenseNetwork):
            layers, weights = _activations(policy, player, seen)
            logits = layers.pop().flatten()
            title = "inputs, hidden layers and logits"
            _draw_layers(
                window, room, game, layers, weights, title, logits, _chosen(game, state, logits)
            )
        elif isinstance(policy.network, OwnNetwork):
            players = Players(policy[player : player + 1], 1)
            if self._players:
                players.memory.copy_(self._players.memory[player])
            logits = players(seen[None, None]).flatten()
            action = _chosen(game, state, logits)
            _draw_layers(window, room, game, [seen], [], "inputs and logits", logits, action)
        else:
            self._draw_wired(window, room, policy[player : player + 1], player, state, seen)

    def _seen(self, state: State) -> Tensor:
        seen = self._game.observe(state)
        if not isinstance(self._policy, Population):
            return seen
        return sensed(self._policy.network, state, seen) * self._policy.network.input_mask

    def _draw_wired(
        self,
        window: Window,
        room: pygame.Rect,
        one: Population,
        row: int,
        state: State,
        seen: Tensor,
    ) -> None:
        """A network whose links may skip columns, or lead back."""
        game, network, wired = self._game, one.network, wiring(one.network, one.genomes[0])
        played = expressed(self._policy if self._players else one)
        assert isinstance(played, Population)
        player = played[row : row + 1] if self._players else played
        width = network.rows * getattr(player.network, "nodes", 0)  # a cascade tells every value
        before = self._players.memory[row, None] if self._players else torch.zeros(1, 1, width)
        logits, after = player.network.batched(player.genomes)(seen[None, None], before)
        logits, action = logits.flatten(), _chosen(game, state, logits.flatten())
        shown_row, outputs = action * network.shared, network.outputs // network.rows
        hidden = after.view(network.rows, -1)[
            shown_row, : len(wired.columns) - network.inputs - outputs
        ]
        inputs = seen.view(network.rows, -1)[shown_row]
        values = torch.cat([inputs, hidden, logits.view(network.rows, -1)[shown_row]])

        title = "inputs, hidden nodes and logits" + "; arcs carry memory" * bool(network.memory)
        title += f", for {game.actions[action]}" * network.shared
        window.write(title, DIM, topleft=room.topleft)
        field = room.move(_NAMES_WIDTH, 22)
        field.size = (room.width - _NAMES_WIDTH - _ACTIONS_WIDTH, room.height - 22)
        shown = wired.strongest(_MOST_UNITS)
        spots = field.topleft + wired.places(shown) * field.size
        carried = torch.from_numpy(wired.weight) * values[wired.source]
        _draw_links(window, carried, spots[wired.source], spots[wired.target], wired.recurrent)
        for column in range(wired.columns.max()):
            nodes = shown[wired.columns[shown] == column]
            _draw_units(window, values[nodes], spots[nodes].tolist())
        if network.inputs <= _MOST_UNITS:
            _draw_names(window, game, inputs, spots[: len(inputs)].tolist())
        x, y = spots[-1]
        ends = [(x, y + 44 * (other - action)) for other in range(len(logits))]
        ends = ends if network.shared else np.nan_to_num(spots[-outputs:], nan=-99).tolist()
        _draw_logits(window, game, logits, action, ends)


def _chosen(game: Game, state: State, logits: Tensor) -> int:
    return 0 if game.action_bounds else int(game.act(state, logits[None, None]))


def _draw_layers(
    window: Window,
    room: pygame.Rect,
    game: Game,
    layers: list[Tensor],
    weights: list[Tensor],
    title: str,
    logits: Tensor | None = None,
    action: int = 0,
) -> None:
    if game.scores_each_action:
        layers, title = [layer[action] for layer in layers], f"{title}, for {game.actions[action]}"
    window.write(title, DIM, topleft=room.topleft)

    left, right = room.left + _NAMES_WIDTH, room.right - _ACTIONS_WIDTH
    xs = np.linspace(left, right, len(layers) + 1)
    top, height = room.top + 22, room.height - 22

    def places(column: int, count: int) -> list[tuple[float, float]]:
        pitch = min(height / count, 44)
        return [
            (xs[column], top + height / 2 + (i - (count - 1) / 2) * pitch) for i in range(count)
        ]

    for column, (values, weight) in enumerate(zip(layers, weights, strict=False)):
        if values.dim() == 1:
            shares = (weight * values)[:_MOST_UNITS, :_MOST_UNITS]
            ends = places(column + 1, len(shares))
            if game.scores_each_action and column == len(layers) - 1:
                ends = [places(column + 1, game.logits)[action]]
            _draw_edges(window, shares, places(column, shares.shape[1]), ends)
    for column, values in enumerate(layers):
        if values.dim() > 1:
            _draw_maps(window, values, pygame.Rect(xs[column] - 150, top, 200, height))
        else:
            _draw_units(window, values, places(column, min(len(values), _MOST_UNITS)))

    named = min(len(game.observation_names), _MOST_UNITS)
    _draw_names(window, game, layers[0], places(0, named or 1))
    if logits is not None:
        _draw_logits(window, game, logits, action, places(len(layers), len(logits)))


def _draw_names(window: Window, game: Game, inputs: Tensor, spots: list) -> None:
    for name, value, (x, y) in zip(game.observation_names, inputs, spots, strict=False):
        window.write(name.replace("_", " "), INK, midright=(x - 58, y))
        window.write(f"{value:+.2f}", DIM, midright=(x - 14, y))


def _draw_logits(window: Window, game: Game, logits: Tensor, action: int, spots: list) -> None:
    _draw_units(window, logits, spots)
    chooses = not game.action_bounds
    shown = [1] if chooses and len(logits) == 1 else range(len(logits))
    for index, logit, (x, y) in zip(shown, logits, spots, strict=True):
        colour = ACCENT if index == action or not chooses else DIM
        window.write(f"{game.actions[index]} {logit:+.2f}", colour, 22, midleft=(x + 16, y))


def _activations(
    policy: Population, player: int, seen: Tensor
) -> tuple[list[Tensor], list[Tensor]]:
    """The input of each layer and then the logits; and each layer's weights."""
    network = policy.network
    layers, weights = [], []
    values = shown = seen
    for module in network.plain(policy.genomes[player].cpu()).children():
        if isinstance(module, nn.Linear | nn.Conv2d):
            layers.append(shown)
            weights.append(module.weight)
        flat = isinstance(module, nn.Linear) and not network.shared
        if not isinstance(module, nn.Flatten):
            values = shown = module(values.flatten() if flat else values)
    return [*layers, values], weights


def _colours(values: Tensor) -> np.ndarray:
    """Colour values orange above zero, and blue below: [..., 3]."""
    share = values.numpy().clip(-1, 1)[..., None]
    tint = np.where(share > 0, _POSITIVE, _NEGATIVE)
    return (_NEUTRAL + np.nan_to_num(abs(share)) * (tint - _NEUTRAL)).astype(np.uint8)


def _draw_edges(window: Window, shares: Tensor, starts: list, ends: list) -> None:
    end, start = np.indices(shares.shape).reshape(2, -1)
    forward = np.zeros(len(end), bool)
    _draw_links(window, shares.flatten(), np.array(starts)[start], np.array(ends)[end], forward)


def _draw_links(
    window: Window, carried: Tensor, starts: np.ndarray, ends: np.ndarray, recurrent: np.ndarray
) -> None:
    """Draw each link as bright as what it carries, with the brightest in front."""
    carried = carried * torch.from_numpy(np.isfinite(starts + ends).all(1))
    colours = _colours(carried / max(1e-9, *carried.abs().tolist(), 0))
    for link in carried.abs().argsort()[-300:].tolist():
        path = arc(starts[link], ends[link], 30) if recurrent[link] else [starts[link], ends[link]]
        if np.isfinite(path).all():
            pygame.draw.aalines(
                window.surface, colours[link].tolist(), False, np.array(path).tolist()
            )


def _draw_units(window: Window, values: Tensor, places: list) -> None:
    radius = min(10, (places[1][1] - places[0][1]) / 2 - 1) if len(places) > 1 else 10
    for colour, place in zip(_colours(values).tolist(), places, strict=False):
        pygame.draw.aacircle(window.surface, colour, place, radius)
        pygame.draw.aacircle(window.surface, DIM, place, radius, 1)


def _draw_maps(window: Window, maps: Tensor, room: pygame.Rect) -> None:
    maps = maps[:_MOST_MAPS]
    count, rows, columns = maps.shape
    cell = max(1, int(min(room.width / columns, (room.height / count - 4) / rows)))
    top = room.centery - count * (rows * cell + 4) // 2
    for index, colours in enumerate(_colours(maps / maps.abs().max().clamp(min=1e-9))):
        picture = pygame.image.frombuffer(colours.tobytes(), (columns, rows), "RGB")
        picture = pygame.transform.scale_by(picture, cell)
        window.surface.blit(picture, (room.left, top + index * (rows * cell + 4)))
