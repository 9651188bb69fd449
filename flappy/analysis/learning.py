"""Learning curves as numbers, for a plot or for the page."""

from typing import NamedTuple

import numpy as np

from flappy.analysis.studies import Group, StoredRun
from flappy.errors import BadInput

X_AXES = {"generations": "generation", "steps": "training steps", "seconds": "training seconds"}
Y_AXES = {"champion": "the champion's validation {}", "mean": "the population's mean {}"}
OF_AN_ARCHIVE = {"coverage": "coverage, in training", "qd_score": "QD score, in training"}
# For each way to learn, what its history's figures are. Two ways can't share an axis.
_PLAY, _IMITATION, _SELF_PLAY = "play", "imitation", "self-play"
_LABELS = {
    _PLAY: Y_AXES,
    _IMITATION: {
        "champion": "the champion's weighted share of decisions, in training",
        "mean": "the population's mean share of decisions",
    },
    _SELF_PLAY: Y_AXES | {"champion": "the champion's rating, within its own run"},
}


class Band(NamedTuple):
    """The quartiles over some runs."""

    x: np.ndarray
    low: np.ndarray
    median: np.ndarray
    high: np.ndarray


def y_label(y: str, score_name: str, way: str) -> str:
    return (_LABELS[way] | OF_AN_ARCHIVE)[y].format(score_name)


def way_of(run: StoredRun) -> str:
    """How it has learnt."""
    if "rating" in run.history and run.settings.get("against") is None:
        return _SELF_PLAY
    return _IMITATION if run.settings.get("data") and len(run.history["generation"]) else _PLAY


def by_way(groups: list[Group]) -> dict[str, list[Group]]:
    ways = {way: [group for group in groups if way_of(group.runs[0]) == way] for way in _LABELS}
    return {way: own for way, own in ways.items() if own}


def curves_of(runs: list[StoredRun], x: str, y: str) -> list[np.ndarray]:
    """Each run's points [2, generations]."""

    curves = []
    for run in (run for run in runs if len(run.history["generation"])):
        champion = "rating" if way_of(run) == _SELF_PLAY else "champion_score"
        columns = ("generation" if x == "generations" else x, champion if y == "champion" else y)
        if columns[1] not in run.history:
            raise BadInput(f"{run.name} has no archive, and so no {y}")
        points = np.array([run.history[name] for name in columns])
        if np.isnan(points[0]).all():
            raise BadInput(f"{run.name} has no timing.csv, so it can't be drawn against seconds")
        curves.append(points[:, ~np.isnan(points[0])])
    return curves


def band(curves: list[np.ndarray], most_points: int) -> Band:
    """A run's value holds until its next generation has ended."""

    x = np.unique(np.concatenate([curve[0] for curve in curves]))
    x = x[x >= max(curve[0, 0] for curve in curves)]  # before that, some have no champion yet
    x = x[np.unique(np.linspace(0, len(x) - 1, most_points).astype(int))]
    values = [curve[1, np.searchsorted(curve[0], x, "right") - 1] for curve in curves]
    return Band(x, *np.percentile(values, [25, 50, 75], axis=0))


def notes_on(groups: list[list[np.ndarray]]) -> list[str]:
    """What a reader must know about the bands of these groups of curves."""

    notes, sizes = [], sorted({len(curves) for curves in groups})
    if sizes and sizes[-1] > 1:
        runs = str(sizes[0]) if len(sizes) == 1 else f"{sizes[0]} to {sizes[-1]}"
        notes.append(f"Lines: the median of {runs} runs. Bands: the middle half of the runs.")
    ends = ([curve[0, -1] for curve in curves] for curves in groups)
    if any(min(own) < 0.9 * max(own) for own in ends):
        notes.append("A run that has stopped keeps its last value.")
    return notes
