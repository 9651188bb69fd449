"""The panel beside a game: what the network sees, and what each of its layers makes of that."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pygame
import torch
from torch import Tensor

from flappy.analysis.playback import Replay
from flappy.games import ALIVE, State
from flappy.games.actions import decide
from flappy.games.sides import own, sides
from flappy.networks import Players, Population
from flappy.networks.wiring import arc
from flappy.render.diagram import Diagram, seen_by
from flappy.render.window import ACCENT, DIM, INK, Window

_NEUTRAL, _POSITIVE, _NEGATIVE = np.array([[42, 49, 62], [255, 171, 64], [79, 170, 255]])
_NAMES_WIDTH, _ACTIONS_WIDTH = 185, 130
_MOST_LINKS, _MOST_NAMES = 300, 32


class Panel:
    """Shows the network of the first individual that is still alive."""

    def __init__(self, replay: Replay) -> None:
        self._game = replay.game
        self._flock = flock = replay.policy if isinstance(replay.policy, Population) else None
        self._before: tuple[Tensor, Tensor] | None = None  # the last step's inputs and memories
        if flock:
            self._players = Players(flock, 1)  # for their memories
            self._diagram = functools.lru_cache(1)(lambda n: Diagram(replay.game, flock[n : n + 1]))
        if flock and flock.network.memory and replay.last:
            earlier = replace(replay, last=None).moments()
            for moment in itertools.islice(earlier, max(0, replay.end.time - replay.last)):
                self.leave(moment.state)

    @torch.no_grad()
    def leave(self, state: State) -> None:
        """The replay moves on from this state."""
        if self._flock and self._flock.network.memory:
            seen = seen_by(self._flock.network, self._game, state)
            self._before = seen, self._players.memory.clone()
            self._players(seen)

    def draw(self, window: Window, room: pygame.Rect, state: State) -> None:
        player = int((state.cause[:, 0] == ALIVE).byte().argmax())
        state = state.select(torch.tensor([[player]]))
        field = room.move(_NAMES_WIDTH, 22)
        field.size = (room.width - _NAMES_WIDTH - _ACTIONS_WIDTH, room.height - 22)
        if self._flock:
            title = self._draw_network(window, field, state, self._flock, player)
        else:
            title = self._draw_inputs(window, field, state)
        window.write(title, DIM, topleft=room.topleft)

    def _draw_inputs(self, window: Window, field: pygame.Rect, state: State) -> str:
        seen = own(self._game, state, self._game.observe(state))[0, 0].numpy()
        if seen.ndim == 3:
            _draw_maps(window, seen, field, 0)
        else:
            values = seen.flatten()[:_MOST_NAMES]
            heights = np.linspace(field.top, field.bottom, len(values) + 2)[1:-1]
            spots = np.stack([np.full_like(heights, field.left), heights], 1)
            _draw_units(window, values, spots)
            names = [name.replace("_", " ") for name in self._game.observation_names]
            _draw_names(window, names, values, spots)
        return "what a network would see"

    def _draw_network(
        self, window: Window, field: pygame.Rect, state: State, flock: Population, player: int
    ) -> str:
        game, diagram = self._game, self._diagram(player)
        seen, memory = seen_by(flock.network, game, state)[0], self._players.memory[player]
        logits = diagram.logits(seen, memory)[None].tile(sides(game))  # on either side
        action = 0 if game.action_bounds else int(own(game, state, decide(game, state, logits)))
        (units,), maps = diagram.activity(seen, memory, torch.tensor([action]))

        spots, first = field.topleft + diagram.places * field.size, -len(diagram.actions)
        target = diagram.target
        if flock.network.shared:
            target = target + action * (target == len(spots) + first)
        earlier = np.zeros_like(units)
        if self._before:
            seen, memory = (values[player] for values in self._before)
            (earlier,) = diagram.activity(seen, memory, torch.tensor([action])).units
        sent = np.where(diagram.recurrent, earlier[diagram.source], units[diagram.source])
        carried = diagram.weight * sent
        _draw_links(window, carried, spots[diagram.source], spots[target], diagram.recurrent)
        for x in np.unique(spots[:, 0]):
            _draw_units(window, units[spots[:, 0] == x], spots[spots[:, 0] == x])
        for (pictures,), place in zip(maps, diagram.map_places, strict=True):
            _draw_maps(window, pictures, field, place)
        _draw_names(window, diagram.inputs, units, spots)
        for index, logit, (x, y) in zip(diagram.actions, units[first:], spots[first:], strict=True):
            colour = ACCENT if index == action or game.action_bounds else DIM
            window.write(f"{game.actions[index]} {logit:+.2f}", colour, 22, midleft=(x + 16, y))
        return diagram.title


def _draw_names(window: Window, names: Sequence[str], units: np.ndarray, spots: np.ndarray) -> None:
    for name, value, (x, y) in zip(names, units, spots, strict=False):
        window.write(name, INK, midright=(x - 58, y))
        window.write(f"{value:+.2f}", DIM, midright=(x - 14, y))


def _colours(values: np.ndarray) -> np.ndarray:
    """Colour values orange above zero, and blue below: [..., 3]."""
    share = values.clip(-1, 1)[..., None]
    tint = np.where(share > 0, _POSITIVE, _NEGATIVE)
    return (_NEUTRAL + np.nan_to_num(abs(share)) * (tint - _NEUTRAL)).astype(np.uint8)


def _draw_links(
    window: Window, carried: np.ndarray, starts: np.ndarray, ends: np.ndarray, recurrent: np.ndarray
) -> None:
    """Draw each link as bright as what it carries, with the brightest in front."""
    colours = _colours(carried / abs(carried).max(initial=1e-9))
    for link in abs(carried).argsort()[-_MOST_LINKS:]:
        path = arc(starts[link], ends[link], 30) if recurrent[link] else [starts[link], ends[link]]
        pygame.draw.aalines(window.surface, colours[link].tolist(), False, np.array(path).tolist())


def _draw_units(window: Window, values: np.ndarray, spots: np.ndarray) -> None:
    radius = max(2, np.diff(np.sort(spots[:, 1])).min(initial=22) / 2 - 1)
    for colour, spot in zip(_colours(values).tolist(), spots.tolist(), strict=True):
        pygame.draw.aacircle(window.surface, colour, spot, radius)
        pygame.draw.aacircle(window.surface, DIM, spot, radius, 1)


def _draw_maps(window: Window, maps: np.ndarray, field: pygame.Rect, place: float) -> None:
    count, rows, columns = maps.shape
    cell = max(1, int(min(200 / columns, (field.height / count - 4) / rows)))
    left = field.left + place * field.width - 150
    top = field.centery - count * (rows * cell + 4) // 2
    for index, colours in enumerate(_colours(maps)):
        picture = pygame.image.frombuffer(colours.tobytes(), (columns, rows), "RGB")
        picture = pygame.transform.scale_by(picture, cell)
        window.surface.blit(picture, (left, top + index * (rows * cell + 4)))
