"""An archive as map.js takes it, and the elites whose games the page holds."""

import base64
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.colors import Normalize, to_hex
from PIL import Image

from flappy.analysis.archives import Elites, figures
from flappy.engines import PythonGame
from flappy.engines.function_game import FunctionGame
from flappy.render import heat_map
from flappy.render.page.programme import ELITE, Item
from flappy.system.text import harmless, number

_MOST_PLAYED, _MOST_FILMED = 100, 9  # elites; the second for a game that draws itself


def items(elites: Elites) -> list[Item]:
    """All the elites; or if they are many, the best in each part of the map."""
    config, chosen = elites.config, np.arange(len(elites))
    films = isinstance(config.game, PythonGame) and not isinstance(config.game, FunctionGame)
    most, across = _MOST_FILMED if films else _MOST_PLAYED, _MOST_PLAYED
    while len(chosen) > most:
        numbers, across = elites.flat_map(across), across * 9 // 10
        chosen = np.unique(numbers[numbers >= 0])
    places = elites.archive.scaled(elites.measures[chosen]).clamp(0, 1).tolist()
    return [
        Item(
            ELITE,
            config.players(elites.genome(index)),
            0,
            {
                "place": [*place, 0.5][:2],
                "elite": harmless(f"{elites.described(index)}, fitness {number(fitness)}"),
            },
        )
        for index, place, fitness in zip(
            chosen.tolist(), places, elites.fitness[chosen].tolist(), strict=True
        )
    ]


def plain(elites: Elites, clips: list[dict], tested: Mapping[str, float]) -> dict[str, Any]:
    values, file = heat_map.fitness_map(elites), io.BytesIO()
    Image.fromarray(heat_map.COLOURS(Normalize()(values[::-1]), bytes=True)).save(file, "png")
    words = [f"In training it found {elites}."]
    if "test_coverage" in tested:
        again = figures(tested["test_coverage"], tested["test_qd_score"])
        words.append(f"Played again on test courses, they have {again}.")
    which = (
        "an elite"
        if len(clips) == len(elites)
        else f"one of the {len(clips)} elites that the page holds"
    )
    words += [heat_map.note(elites), f"Click the map to play the nearest dot, which is {which}."]
    axes = zip(elites.config.archive.measures[:2], elites.archive.ranges.tolist(), strict=False)
    return {
        "sentence": harmless(" ".join(filter(None, words))),
        "picture": base64.b64encode(file.getvalue()).decode(),
        "axes": [[f"{low:.3g}", harmless(name), f"{high:.3g}"] for name, (low, high) in axes],
        "scale": [number(float(values.min())), "fitness", number(float(values.max()))],
        "colours": [to_hex(colour) for colour in heat_map.COLOURS(np.linspace(0, 1, 8))],
        "elites": clips,
    }
