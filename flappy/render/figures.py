"""What the plots share: matplotlib figures that need no display, and saving them."""

import io
import warnings
from pathlib import Path

import matplotlib
import matplotlib.figure

from flappy.system import files
from flappy.system.text import harmless

FORMATS = (".png", ".svg", ".pdf")


class Figure(matplotlib.figure.Figure):
    """It shows in a notebook even if pyplot has never been imported."""

    def _repr_png_(self) -> bytes:
        return rendered(self, "png", "", dpi=100)


def literal(text: str) -> str:
    """A user's text, in which matplotlib must see no formula."""

    return harmless(text).replace("$", r"\$")


def check_destination(path: Path, mark: str) -> None:
    files.check_destination(path, *FORMATS, mark=mark)


def save(figure: Figure, path: Path, mark: str) -> None:
    """`mark` goes in the file's metadata, so that a later command knows that it may replace it."""

    files.write(path, rendered(figure, path.suffix[1:].lower(), mark, dpi=150))


def rendered(figure: Figure, file_format: str, mark: str, dpi: int) -> bytes:
    content = io.BytesIO()
    quietly = warnings.catch_warnings(action="ignore")  # about letters that the font lacks
    with quietly, matplotlib.rc_context({"pdf.fonttype": 42}):  # journals refuse the usual type 3
        figure.savefig(content, format=file_format, dpi=dpi, metadata={"Title": mark})
    return content.getvalue()
