"""The page as one HTML file, with its styles, scripts and data inside."""

import base64
import hashlib
import html
import json
import re
import string
from pathlib import Path
from typing import Any

MARK = "a page by flappy report"  # by which a later command knows that it may replace the file
_STATIC = Path(__file__).with_name("static")
_SCRIPTS = ("elements.js", "scene.js", "network.js", "chart.js", "player.js", "main.js")


def document(contents: dict[str, Any]) -> str:
    """Its policy lets a browser run only our script, and fetch nothing."""
    modules = "\n".join(map(_read, _SCRIPTS))
    script = re.sub(r"^import .*;$", "", modules, flags=re.MULTILINE)  # they are one module now
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    data = json.dumps(contents, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c")
    parts = [
        f"<style>{_read('page.css')}</style>",
        f'<script id="contents" type="application/json">{data}</script>',
        f'<script type="module">{script}</script>',
    ]
    return string.Template(_read("page.html")).substitute(
        title=html.escape(contents["title"]), mark=MARK, digest=digest, parts="\n".join(parts)
    )


def _read(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")
