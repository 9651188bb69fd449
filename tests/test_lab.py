"""The lab and its short examples, on a copy of the project that the first cell installs."""

import os
import shutil
from pathlib import Path

import nbclient
import nbformat
from conftest import ROOT

SHORT = ["calm_bird", "tournament", "no_speed", "does_crossover_help"]
CHECKS = """
import contextlib, io, runpy
assert "installed" in flappy.__file__
for name in {short}:
    with contextlib.redirect_stdout(io.StringIO()) as text:
        runpy.run_path(name + ".py")
    open(name + ".txt", "w").write(text.getvalue())
"""


def test_the_lab_and_the_examples_run_from_an_installed_wheel(tmp_path):
    for name in ("flappy", "conf", "examples"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    (site := tmp_path / "installed").mkdir()
    hiding = f"import sys\nsys.path[:] = [p for p in sys.path if p != {str(ROOT)!r}]\n"
    (site / "sitecustomize.py").write_text(hiding)
    # pip reads "no build isolation" backwards: 0 turns the isolation off.
    pip = {
        "PIP_TARGET": str(site),
        "PIP_NO_DEPS": "1",
        "PIP_NO_INDEX": "1",
        "PIP_NO_BUILD_ISOLATION": "0",
    }
    environment = {
        **os.environ,
        **pip,
        "PYTHONPATH": str(site),
        "IPYTHONDIR": str(tmp_path / "ipy"),
    }

    lab, place = nbformat.read(ROOT / "examples/lab.ipynb", 4), tmp_path / "examples"
    lab.cells.append(nbformat.v4.new_code_cell(CHECKS.format(short=SHORT)))
    nbclient.NotebookClient(lab, timeout=400).execute(cwd=str(place), env=environment)

    shown = [output.get("data", {}) for cell in lab.cells for output in cell.get("outputs", [])]
    pages = "".join(data.get("text/html", "") for data in shown)
    assert all(part in pages for part in ("<progress", "data:image/gif", "<table>", "permutation"))
    assert sum("image/png" in data for data in shown) == 5

    said = {name: (place / f"{name}.txt").read_text() for name in SHORT}
    assert all(len((place / f"{name}.py").read_text().splitlines()) <= 15 for name in SHORT)
    usual, calm = (int(line.split()[0]) for line in said["calm_bird"].splitlines())
    assert calm < usual and "'survival': 1.0" in said["tournament"]
    assert said["no_speed"].startswith("dense: 1") and "recurrent: 1" in said["no_speed"]
    assert "0/10" in said["does_crossover_help"] and "luck" in said["does_crossover_help"]
    assert (
        b"/Type3" not in (pdf := Path(place, "crossover.pdf").read_bytes()) and pdf[:4] == b"%PDF"
    )
