"""Learning curves and comparisons, as chart.js and main.js take them."""

from typing import Any

import numpy as np

from flappy.analysis import learning
from flappy.analysis.comparison import Table
from flappy.analysis.learning import OF_AN_ARCHIVE, X_AXES, Y_AXES
from flappy.analysis.studies import StoredRun, Study
from flappy.render import rankings

_MOST_POINTS = 400


def of_a_run(run: StoredRun, score_name: str) -> dict[str, Any] | None:
    if not len(run.history["generation"]):
        return None
    way = learning.way_of(run)
    shown = ["champion"] if way == "self-play" else list(Y_AXES)  # its mean is always near 0
    shown = ["coverage"] if run.archive else shown
    labels = {y: learning.y_label(y, score_name, way) for y in shown}
    lines = [_line(labels[y], learning.curves_of([run], "generations", y)) for y in shown]
    what = {"imitation": "share of decisions", "self-play": "rating"}.get(way, score_name)
    what = "coverage" if run.archive else what
    return {"x": X_AXES["generations"], "y": what, "lines": lines, "notes": []}


def of_a_study(study: Study, table: Table | None) -> dict[str, Any]:
    runs = [run for group in study.groups for run in group.runs]
    ys = [*OF_AN_ARCHIVE, "champion"] if all(run.archive for run in runs) else ["champion"]
    charts = {x: [c for y in ys for c in _charts(study, x, y)] for x in ("generations", "steps")}
    return {"title": study.title, "charts": charts, "table": table and _ranking(table)}


def _charts(study: Study, x: str, y: str) -> list[dict[str, Any]]:
    """One chart; or more, if its runs have learnt in different ways."""
    charts = []
    for way, groups in learning.by_way(study.groups).items():
        groups.sort(key=lambda group: group.name)  # so that a name has one colour in all games
        named = [(group.name, learning.curves_of(group.runs, x, y)) for group in groups]
        if named := [(name, curves) for name, curves in named if curves]:
            label = learning.y_label(y, study.score_name, way)
            lines = [_line(name, curves) for name, curves in named]
            notes = learning.notes_on([curves for _, curves in named])
            charts.append({"x": X_AXES[x], "y": label, "lines": lines, "notes": notes})
    return charts


def _ranking(table: Table) -> dict[str, Any]:
    cells = rankings.all_cells(table, grouped=True)
    name, *others = cells[0]
    headings = [
        name,
        *sorted(others, key=lambda heading: not heading.startswith(("test", "rating"))),
    ]
    return {
        "caption": rankings.caption(table),
        "headings": headings,  # a phone has room for the first two
        "rows": [[row[heading] for heading in headings] for row in cells],
        "notes": [*rankings.verdict(table, grouped=True), *rankings.key([table], grouped=True)],
    }


def _line(name: str, curves: list[np.ndarray]) -> dict[str, Any]:
    band = learning.band(curves, _MOST_POINTS)._asdict()
    if len(curves) == 1:
        del band["low"], band["high"]
    return {"name": name} | {k: [float(f"{v:.7g}") for v in values] for k, values in band.items()}
