"""The panel beside a game: what the network sees, and what each of its layers makes of that."""

import functools
import itertools
from dataclasses import replace

import numpy as np
import pygame
import torch
from torch import Tensor, nn

from flappy.analysis.playback import Replay
from flappy.games import ALIVE, Game, State
from flappy.games.actions import legal_act
from flappy.games.senses import sensed
from flappy.networks import Players, Population, expressed
from flappy.networks.wiring import Wiring, arc
from flappy.render.window import ACCENT, DIM, INK, Window

_NEUTRAL, _POSITIVE, _NEGATIVE = np.array([[42, 49, 62], [255, 171, 64], [79, 170, 255]])
_MOST_UNITS, _MOST_MAPS = 32, 6  # shown of one layer
_NAMES_WIDTH, _ACTIONS_WIDTH = 185, 130


class Panel:
    """Shows the network of the first individual that is still alive."""

    def __init__(self, replay: Replay) -> None:
        self._game = replay.game
        self._flock = replay.policy if isinstance(replay.policy, Population) else None
        if self._flock:
            self._network, self._played = self._flock.network, expressed(self._flock)
            self._players = Players(self._flock, 1)  # for their memories
            genomes = self._flock.genomes
            self._wiring = functools.lru_cache(1)(lambda row: self._network.wiring(genomes[row]))
            self._plain = functools.lru_cache(1)(lambda row: self._network.plain(genomes[row]))
        if self._flock and self._network.memory and replay.last:
            earlier = replace(replay, last=None).moments()
            for moment in itertools.islice(earlier, max(0, replay.end.time - replay.last)):
                self.leave(moment.state)

    @torch.no_grad()
    def leave(self, state: State) -> None:
        """The replay moves on from this state."""
        if self._flock and self._network.memory:
            self._players(self._seen(state))

    def _seen(self, state: State) -> Tensor:
        seen = self._game.observe(state)
        return (
            sensed(self._network, state, seen) * self._network.input_mask if self._flock else seen
        )

    @torch.no_grad()
    def draw(self, window: Window, room: pygame.Rect, state: State) -> None:
        game, player = self._game, int((state.cause[:, 0] == ALIVE).byte().argmax())
        state = state.select(torch.tensor([[player]]))
        seen = self._seen(state)[0, 0]
        field = room.move(_NAMES_WIDTH, 22)
        field.size = (room.width - _NAMES_WIDTH - _ACTIONS_WIDTH, room.height - 22)
        if not self._flock:
            window.write("what a network would see", DIM, topleft=room.topleft)
            _draw_columns(window, field, game, [seen[0] if game.scores_each_action else seen])
            return

        hidden, logits = self._activity(player, seen)
        action = 0 if game.action_bounds else int(legal_act(game, state, logits[None, None]))
        title, row = "inputs, hidden units and logits", 0
        if self._network.shared:
            title, row, seen = f"{title}, for {game.actions[action]}", action, seen[action]
        layers, spots = [seen, *(values[row] for values in hidden)], None
        if wired := self._wiring(player):
            title += "; arcs carry memory" if wired.recurrent.any() else ""
            own_logits = logits.view(self._network.rows, -1)[row]
            spots = _draw_wired(window, field, game, wired, [*layers, own_logits])
        else:
            _draw_last_links(window, field, layers, self._plain(player))
            _draw_columns(window, field, game, layers)
        if spots is None:
            spots = _column(field, field.right, len(logits))
        elif self._network.shared:
            spots = [(spots[0][0], spots[0][1] + 44 * (i - action)) for i in range(len(logits))]
        window.write(title, DIM, topleft=room.topleft)
        _draw_logits(window, game, logits, action, spots)

    def _activity(self, player: int, seen: Tensor) -> tuple[list[Tensor], Tensor]:
        """That player's hidden layers and logits. Its memory stays as it is."""
        one, memory = self._played[player : player + 1], self._players.memory[player]
        (copy := Players(one, 1)).memory.copy_(memory)
        hidden = one.network.hidden_values(one.genomes[0], seen, memory[0])
        return hidden, copy(seen[None, None]).flatten()


def _draw_wired(
    window: Window, field: pygame.Rect, game: Game, wired: Wiring, layers: list[Tensor]
) -> list:
    """Draw the links, the inputs and the hidden nodes. Returns the places of the outputs."""
    values, inputs = torch.cat([layer.flatten() for layer in layers]), layers[0].flatten()
    shown = wired.strongest(_MOST_UNITS)
    spots = field.topleft + wired.places(shown) * field.size
    carried = torch.from_numpy(wired.weight) * values[wired.source]
    _draw_links(window, carried, spots[wired.source], spots[wired.target], wired.recurrent)
    for column in range(wired.columns.max()):
        nodes = shown[wired.columns[shown] == column]
        _draw_units(window, values[nodes], spots[nodes].tolist())
    spots = np.nan_to_num(spots, nan=-99).tolist()  # off the window, if it is not shown
    _draw_names(window, game, inputs, spots)
    return spots[-len(layers[-1]) :]


def _draw_columns(window: Window, field: pygame.Rect, game: Game, layers: list[Tensor]) -> None:
    """Draw each layer, from the inputs on, as units or as maps."""
    lefts = np.linspace(field.left, field.right, len(layers) + 1)
    for values, x in zip(layers, lefts, strict=False):
        if values.dim() == 3:
            _draw_maps(window, values, pygame.Rect(x - 150, field.top, 200, field.height))
        else:
            spots = _column(field, x, min(values.numel(), _MOST_UNITS))
            _draw_units(window, values.flatten(), spots)
            if values is layers[0]:
                _draw_names(window, game, values.flatten(), spots)


def _draw_last_links(
    window: Window, field: pygame.Rect, layers: list[Tensor], plain: nn.Module
) -> None:
    """Draw the links out of the last hidden layers, as far back as those are plain units."""
    weights = [part.weight for part in plain.modules() if isinstance(part, nn.Linear)]
    lefts = np.linspace(field.left, field.right, len(layers) + 1)
    for column, weight in zip(range(len(layers) - 1, 0, -1), reversed(weights), strict=False):
        if layers[column].shape != weight.shape[1:]:
            return
        carried = (weight * layers[column])[:_MOST_UNITS, :_MOST_UNITS]
        ends = np.array(_column(field, lefts[column + 1], carried.shape[0]))
        starts = np.array(_column(field, lefts[column], carried.shape[1]))
        target, source = np.indices(carried.shape).reshape(2, -1)
        straight = np.zeros(len(source), bool)
        _draw_links(window, carried.flatten(), starts[source], ends[target], recurrent=straight)


def _column(field: pygame.Rect, x: float, count: int) -> list:
    pitch = min(field.height / count, 44)
    return [(x, field.centery + (i - (count - 1) / 2) * pitch) for i in range(count)]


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


def _colours(values: Tensor) -> np.ndarray:
    """Colour values orange above zero, and blue below: [..., 3]."""
    share = values.numpy().clip(-1, 1)[..., None]
    tint = np.where(share > 0, _POSITIVE, _NEGATIVE)
    return (_NEUTRAL + np.nan_to_num(abs(share)) * (tint - _NEUTRAL)).astype(np.uint8)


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
