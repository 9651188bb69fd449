"""An archive as a picture: a square for each cell, in the colour of its elite's fitness."""

import numpy as np
from matplotlib import colormaps

from flappy.analysis.archives import Elites
from flappy.render.figures import Figure, literal

COLOURS = colormaps["viridis"]


def fitness_map(elites: Elites) -> np.ma.MaskedArray:
    """[y, x], with the empty squares masked."""
    numbers = elites.flat_map().T
    return np.ma.masked_array(elites.fitness.numpy()[numbers], numbers < 0)


def note(elites: Elites) -> str:
    others = elites.config.archive.measures[2:]
    listed = ", ".join(others) if len(others) < 5 else f"{len(others)} more measures"
    return f"Each square shows its best elite, whatever its {listed}." if others else ""


def draw(elites: Elites) -> Figure:
    names, ranges = elites.config.archive.measures, elites.archive.ranges.tolist()
    figure = Figure(figsize=(6.6, 5.6 if len(names) > 1 else 2.4), layout="constrained")
    axes, edges = figure.subplots(), np.ravel([*ranges, [0, 1]][:2])
    image = axes.imshow(
        fitness_map(elites),
        COLOURS,
        origin="lower",
        extent=tuple(edges),
        aspect="auto",
        interpolation="nearest",
    )
    axes.set(facecolor="0.93", xlabel=literal(names[0]), ylabel=literal("".join(names[1:2])))
    axes.yaxis.set_visible(len(names) > 1)
    axes.set_title(literal(f"{elites.config.game.name}, in training: {elites}"), fontsize="medium")
    figure.supxlabel(literal(f"No elite is where it is grey. {note(elites)}"), fontsize="small")
    figure.colorbar(image, label="fitness")
    return figure
