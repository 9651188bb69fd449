"""The page as one HTML file, with its styles, scripts and data inside."""

import base64
import hashlib
import json
import re
import string
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from flappy.analysis.evaluation import Progress
from flappy.render.page.contents import contents
from flappy.render.page.run_part import FlockOf
from flappy.runs import folder
from flappy.system import files

_MARK = "a page by flappy report"  # by which a later command knows that it may replace the file
_STATIC = Path(__file__).with_name("static")
_SCRIPTS = ("elements.js", "scene.js", "network.js", "chart.js", "map.js", "player.js", "main.js")


@dataclass(frozen=True, repr=False)
class Page:
    title: str
    html: str

    def __repr__(self) -> str:
        return f"<a page of {len(self.html) / 1000:,.0f} kB on {self.title}>"

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" style="width: 100%; height: 760px; border: 0"'
        title, page = escape(self.title), escape(self.html)
        return f'<iframe title="{title}" {frame} srcdoc="{page}"></iframe>'


def report(
    runs: Sequence[str],
    output: str | None,
    episodes: int | None,
    flock_of: FlockOf,
    progress: Progress,
) -> Page:
    """Make the page, and write it to `output`."""
    if output is not None:
        files.check_destination(folder.expand(output), ".html", mark=_MARK)
    held = contents(runs, episodes, flock_of, progress)
    page = Page(held["title"], _document(held))
    if output is not None:
        files.write(folder.expand(output), page.html.encode())
    return page


def _document(held: dict[str, Any]) -> str:
    """Its policy lets a browser run only our script, and fetch nothing."""
    modules = "\n".join(map(_read, _SCRIPTS))
    script = re.sub(r"^import .*;$", "", modules, flags=re.MULTILINE)  # they are one module now
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    data = json.dumps(held, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c")
    parts = [
        f"<style>{_read('page.css')}</style>",
        f'<script id="contents" type="application/json">{data}</script>',
        f'<script type="module">{script}</script>',
    ]
    return string.Template(_read("page.html")).substitute(
        title=escape(held["title"]), mark=_MARK, digest=digest, parts="\n".join(parts)
    )


def _read(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")
