"""A comparison's learning curves."""

import io
import warnings
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from flappy.analysis.comparison import Competitor, Table
from flappy.render.rankings import title
from flappy.system.text import harmless

_MOST_NAMED = 12


def plot(tables: Sequence[Table], file_format: str, mark: str) -> bytes:
    # An imitator's history holds shares of decisions, which can't share an axis with scores.
    panels = [(t, kind) for t in tables for kind in sorted({_kind(runs) for runs in t.members})]
    figure = Figure(figsize=(10, 3.6 * len(panels)), dpi=110, layout="constrained")
    grid = figure.subplots(len(panels), squeeze=False)[:, 0]
    for (table, kind), axes in zip(panels, grid, strict=True):
        lines, names = [], []
        for index, (row, runs) in enumerate(zip(table.rows, table.members, strict=True)):
            level = row.score if row.parameters is None else None
            if _kind(runs) == kind and (line := _draw(axes, runs, f"C{index}", level)):
                lines.append(line)
                names.append(harmless(row.name)[-48:])
        axes.set_title(harmless(title(table)), parse_math=False)
        axes.set_xlabel("generation")
        what = table.score_name if kind == "score" else kind
        axes.set_ylabel(f"{what}: champion (solid), mean (dotted)")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.3)
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "fontsize": "small"}
        for text in axes.legend(lines[:_MOST_NAMED], names[:_MOST_NAMED], **place).get_texts():
            text.set_parse_math(False)
    content = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # about letters that the font lacks
        figure.savefig(content, format=file_format, metadata={"Title": mark})
    return content.getvalue()


def _kind(runs: list[Competitor]) -> str:
    return "share" if runs[0].config.data and len(runs[0].curve) else "score"


def _draw(axes: Axes, runs: list[Competitor], colour: str, level: float | None) -> Line2D | None:
    """A group's mean and range. A run that has stopped keeps its last value."""
    if level is not None:
        return axes.axhline(level, color=colour, linestyle="--")
    curves = [competitor.curve for competitor in runs if len(competitor.curve)]
    if not curves:
        return None
    x = np.unique(np.concatenate([curve[:, 0] for curve in curves]))
    mean, champion = (np.array([np.interp(x, c[:, 0], c[:, k]) for c in curves]) for k in (1, 2))
    axes.plot(x, mean.mean(0), color=colour, linestyle=":")
    axes.fill_between(x, champion.min(0), champion.max(0), color=colour, alpha=0.15, linewidth=0)
    return axes.plot(x, champion.mean(0), color=colour, marker="o", markevery=[-1])[0]
