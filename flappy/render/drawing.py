"""A champion's network as a picture: nodes and links, or maps of weights where those are many."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D
from torch import Tensor

from flappy.analysis import past_champions
from flappy.analysis.archives import Elites, is_of_a_run
from flappy.config.schema import Config
from flappy.errors import BadInput
from flappy.games import Game
from flappy.networks import Network
from flappy.networks.network import Maps
from flappy.networks.wiring import Wiring, arc
from flappy.render import heat_map
from flappy.render.diagram import input_names
from flappy.render.figures import Figure, literal
from flappy.system.text import counted

MARK = "a drawing by flappy draw"
_POSITIVE, _NEGATIVE = "#e08214", "#2154a0"  # one is lighter, so that they differ in grey too
_SIGNED = LinearSegmentedColormap.from_list("signed", [_NEGATIVE, "white", _POSITIVE])
_MOST_NODES, _MOST_MAPS, _MOST_ROWS = 24, 8, 16  # in a column; in a row; of maps
_WIDTH = 8.0  # inches


def of_a_run(
    config: Config,
    champion: Tensor,
    checkpoint: Path,
    generation: int | None,
    cell: Sequence[float] | None,
    network: bool,
) -> Figure:
    """The heat map of a run that has an archive, unless a network is asked for."""
    if generation and cell:
        raise BadInput("a run keeps only its last archive, so a cell takes no generation")
    if generation:
        return draw(config, past_champions.at_generation(checkpoint, generation).genome)
    if cell:
        elites = Elites.beside(checkpoint)
        return draw(config, elites.genome(elites.at(cell)))
    if config.archive.measures and is_of_a_run(checkpoint) and not network:
        return heat_map.draw(Elites.beside(checkpoint))
    return draw(config, champion)


def draw(config: Config, genome: Tensor) -> Figure:
    network, game = config.network, config.game
    if wired := network.wiring(genome):
        figure = _wired_figure(wired, network, game)
    else:
        maps = network.weight_maps(genome, _output_names(network, game))
        figure = _map_figure(maps, game.observation_names)
    size = counted(network.parameters(genome), "weight")
    figure.suptitle(literal(f"{game.name}: {network.architecture(genome)}, {size}"))
    return figure


def _output_names(network: Network, game: Game) -> list[str]:
    if network.shared:
        return ["an action's score"]
    chooses = game.logits == 1 and not game.action_bounds
    return [f"{game.actions[1]} if > 0"] if chooses else list(game.actions)


def _wired_figure(wired: Wiring, network: Network, game: Game) -> Figure:
    shown = wired.strongest(_MOST_NODES)
    size = np.array([_WIDTH, max(3.0, 0.36 * np.bincount(wired.columns[shown]).max())])
    places = wired.places(shown) * size
    figure = Figure(figsize=(_WIDTH + 1, size[1] + 1.5), layout="constrained")
    axes = figure.subplots()
    heaviest = _draw_links(axes, wired, places)
    scale = max(heaviest, np.abs(wired.biases).max())
    colours = {"c": wired.biases[shown], "cmap": _SIGNED, "vmin": -scale, "vmax": scale}
    axes.scatter(places[shown, 0], places[shown, 1], s=190, edgecolors="0.2", zorder=3, **colours)

    inputs, outputs = input_names(game, network), _output_names(network, game)
    for names, spots, side in ((inputs, places, -1), (outputs, places[-len(outputs) :], 1)):
        for name, (x, y) in zip(names, spots, strict=False):
            if not np.isnan(x):
                align = "right" if side < 0 else "left"
                axes.text(x + 0.22 * side, y, literal(name[:30]), ha=align, va="center")
    axes.set(xlim=(-0.3, size[0] + 0.3), ylim=(size[1] + 0.1, -0.45))
    axes.axis("off")

    kinds: dict[str, Any] = {
        "positive weight": (_POSITIVE, "-"),
        "negative weight": (_NEGATIVE, "-"),
    }
    if wired.recurrent.any():
        kinds["from the step before"] = ("0.4", "--")
    notes = [f"The thickest link weighs {heaviest:.3g}. A node's colour is its bias."]
    if left_out := len(wired.columns) - len(shown):
        notes.append(f"The {counted(left_out, 'node')} with the lightest links are left out.")
    if wired.note:
        notes.append(wired.note)
    samples = [
        Line2D([], [], color=colour, linestyle=dashes, linewidth=2)
        for colour, dashes in kinds.values()
    ]
    style = {"ncols": 3, "frameon": False, "title_fontsize": "small"}
    figure.legend(samples, list(kinds), loc="outside lower center", title=" ".join(notes), **style)
    return figure


def _draw_links(axes: Axes, wired: Wiring, places: np.ndarray) -> float:
    """Draw the heaviest in front, and return how much it weighs."""

    starts, ends, sizes = places[wired.source], places[wired.target], np.abs(wired.weight)
    links = np.flatnonzero(np.isfinite(starts + ends).all(1) & (sizes > 0))
    links, heaviest = links[sizes[links].argsort()], float(sizes[links].max(initial=1e-9))
    shares = sizes[links] / heaviest
    paths = [
        arc(starts[i], ends[i], 0.35) if wired.recurrent[i] else [starts[i], ends[i]] for i in links
    ]
    if paths:
        lines = LineCollection(
            paths,
            colors=np.where(wired.weight[links] > 0, _POSITIVE, _NEGATIVE).tolist(),
            linewidths=0.5 + 3.5 * shares,
            alpha=0.35 + 0.65 * shares,
            linestyles=["--" if wired.recurrent[i] else "-" for i in links],
        )
        axes.add_collection(lines)
    for link, path in zip(links, paths, strict=True):
        if wired.recurrent[link]:  # the others all lead to the right
            colour = _POSITIVE if wired.weight[link] > 0 else _NEGATIVE
            head = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0}
            axes.annotate("", tuple(path[13]), tuple(path[11]), arrowprops=head)
    return heaviest


def _map_figure(rows: Maps, input_names: tuple[str, ...]) -> Figure:
    """The first row's columns get the input names, if there is one for each."""

    shown = rows[:_MOST_ROWS]
    heights = [0.9 if len(maps[0]) == 1 else 1.7 for _, maps in shown]
    heights[0] += 1 if len(input_names) > 8 else 0  # for upright names
    figure = Figure(figsize=(_WIDTH, sum(heights) + 0.8), layout="constrained")
    strips = figure.subfigures(len(shown), squeeze=False, height_ratios=heights)[:, 0]
    for (title, maps), strip in zip(shown, strips, strict=True):
        if len(maps) > _MOST_MAPS:
            title += f" (the first {_MOST_MAPS} of {len(maps)})"
        strip.suptitle(literal(title), fontsize="medium")
        limit = float(np.abs(maps).max()) or 1.0
        row = strip.subplots(1, min(len(maps), _MOST_MAPS), squeeze=False)[0]
        aspect = "auto" if len(maps) == 1 else "equal"
        for axes, values in zip(row, maps, strict=False):
            image = axes.imshow(values, _SIGNED, vmin=-limit, vmax=limit, aspect=aspect)
            axes.set(xticks=[], yticks=[])
            if strip is strips[0] and values.shape[1] == len(input_names):
                names, turn = map(literal, input_names), 90 if len(input_names) > 8 else 0
                axes.set_xticks(range(len(input_names)), names, fontsize="small", rotation=turn)
        strip.colorbar(image, ax=row, aspect=8, format="%.2g")
    if len(rows) > len(shown):
        figure.supxlabel(f"{len(rows) - len(shown)} more rows are left out.", fontsize="small")
    return figure
