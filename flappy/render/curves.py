"""Learning curves, in a form that can go in a paper."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from flappy.analysis import learning
from flappy.analysis.learning import OF_AN_ARCHIVE, X_AXES, Y_AXES
from flappy.analysis.studies import Study
from flappy.errors import BadInput
from flappy.render.figures import Figure, literal

MARK = "a plot by flappy compare"
# Dark and light take turns, and each has its own dashes and marker, so they differ in grey too.
_COLOURS = ("#08306b", "#e69f00", "#00795a", "#56b4e9", "#000000", "#cc79a7", "#b03a00")
_DASHES, _MARKERS = ("-", "--", "-.", ":"), "os^Dv"
_MOST_NAMED, _MOST_POINTS = 12, 2000


def plot(
    studies: Sequence[Study],
    x: str = "generations",
    y: str = "champion",
    title: str | None = None,
    pilots: Sequence[Mapping[str, float]] = (),
) -> Figure:
    """A panel for each study. `pilots` gives, for each, some test scores to draw as levels."""

    for name, given, known in (("x", x, X_AXES), ("y", y, Y_AXES | OF_AN_ARCHIVE)):
        if given not in known:
            raise BadInput(f"{name} must be one of {', '.join(known)}, not {given}")
    panels = [
        (study, levels if way == "play" and y in Y_AXES else {}, way, groups)
        for study, levels in zip(studies, pilots or [{}] * len(studies), strict=True)
        for way, groups in learning.by_way(study.groups).items()
    ]
    figure = Figure(figsize=(7, 4.4 * len(panels)), layout="constrained")
    for (study, levels, way, groups), axes in zip(
        panels, figure.subplots(len(panels), squeeze=False)[:, 0], strict=True
    ):
        curves = {i: learning.curves_of(group.runs, x, y) for i, group in enumerate(groups)}
        lines = [(_draw(axes, own, i), groups[i].name) for i, own in curves.items() if own]
        for name, score in levels.items():
            level = axes.axhline(score, color="0.4", linewidth=1, dashes=(len(lines), 2))
            lines.append((level, name))
        axes.set_title(literal(title if title is not None and len(panels) == 1 else study.title))
        axes.set(xlabel=X_AXES[x], ylabel=learning.y_label(y, study.score_name, way))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=x != "seconds", steps=[1, 2, 5, 10]))
        if x == "steps":
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.set_xlim(left=0)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        _legend(axes, lines, [own for own in curves.values() if own])
    if title is not None and len(panels) > 1:
        figure.suptitle(literal(title))
    return figure


def _draw(axes: Axes, curves: list[np.ndarray], index: int) -> Line2D:
    x, low, median, high = learning.band(curves, _MOST_POINTS)
    colour = _COLOURS[index % len(_COLOURS)]
    if len(curves) > 1:
        axes.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0, step="post")
    marked = np.searchsorted(x, x[0] + (x[-1] - x[0]) * np.linspace(0.1 + index % 3 / 20, 1, 6))
    (line,) = axes.step(x, median, _DASHES[index % len(_DASHES)], where="post", color=colour)
    line.set(marker=_MARKERS[index % len(_MARKERS)], markersize=5)
    line.set_markevery(marked.clip(max=len(x) - 1).tolist())
    return line


def _legend(axes: Axes, lines: list[tuple[Line2D, str]], groups: list[list[np.ndarray]]) -> None:
    notes = learning.notes_on(groups)
    if len(lines) > _MOST_NAMED:
        notes.append(f"The first {_MOST_NAMED} of {len(lines)} lines are named.")
    # A leading space, since a legend leaves out a name that begins with _.
    names = [f" {literal(name[-70:])}" for _, name in lines[:_MOST_NAMED]]
    axes.legend(
        [line for line, _ in lines[:_MOST_NAMED]],
        names,
        title="\n".join(notes) or None,
        title_fontsize="small",
        loc="upper center",
        bbox_to_anchor=(0.5, -0.15),
        ncols=max(1, min(len(names), 76 // (8 + max(map(len, names), default=0)))),
        frameon=False,
        handlelength=3.5,
    )
