"""The panel beside a game: what the network sees, and what each of its layers makes of that."""

import numpy as np
import pygame
import torch
from torch import Tensor, nn

from flappy.games import ALIVE, Game, State
from flappy.models import Policy, Population
from flappy.render.window import ACCENT, DIM, INK, Window

_NEUTRAL, _POSITIVE, _NEGATIVE = np.array([[42, 49, 62], [255, 171, 64], [79, 170, 255]])
_MOST_UNITS, _MOST_MAPS = 32, 6  # shown of one layer
_NAMES_WIDTH, _ACTIONS_WIDTH = 185, 130


@torch.no_grad()
def draw(window: Window, room: pygame.Rect, game: Game, policy: Policy, state: State) -> None:
    """Draw the network of the first individual that is still alive."""
    player = int((state.cause[:, 0] == ALIVE).byte().argmax())
    state = state.select(torch.tensor([[player]]))
    seen = game.observe(state)[0, 0]
    weights: list[Tensor] = []
    layers, logits, title = [seen], None, "what a network would see"
    if isinstance(policy, Population):
        layers, weights = _activations(policy, player, seen)
        logits, title = layers.pop().flatten(), "inputs, hidden layers and logits"
    chooses = logits is not None and not game.action_bounds
    action = int(game.act(state, logits[None, None])) if logits is not None and chooses else 0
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

    names = game.observation_names[:_MOST_UNITS]
    for name, value, (x, y) in zip(names, layers[0], places(0, len(names) or 1), strict=False):
        window.write(name.replace("_", " "), INK, midright=(x - 58, y))
        window.write(f"{value:+.2f}", DIM, midright=(x - 14, y))
    if logits is not None:
        spots = places(len(layers), len(logits))
        _draw_units(window, logits, spots)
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
    for module in network.plain(policy.genomes[player].cpu()):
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
    """Draw each connection as bright as what it carries, with the brightest in front."""
    colours = _colours(shares / shares.abs().max().clamp(min=1e-9))
    for edge in shares.abs().flatten().argsort()[-300:].tolist():
        end, start = divmod(edge, shares.shape[1])
        pygame.draw.aaline(window.surface, colours[end, start].tolist(), starts[start], ends[end])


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
