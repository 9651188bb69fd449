"""The docs' commands and code, at a small size."""

import importlib.util
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from conftest import DATA, ROOT

from flappy.render import window

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TINY = ["population_size=8", "episodes=2", "max_steps=60", "validation_episodes=4"]
TINY += ["test_episodes=2", "gif_seconds=0.1", "generations=2"]
OPTIONS = {
    "evaluate": ["--episodes", 2, "--max-steps", 600],
    "compare": ["--episodes", 2],
    "report": ["--episodes", 2],
    "prove": ["--max-states", 10_000],
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def shrunk(words):
    if words[0] == "train":
        resumes = any(word.startswith("resume=") for word in words)
        imitates = any(word.startswith("data=") for word in words)
        tiny = [word for word in TINY if not (imitates and word.startswith(("ep", "val")))]
        tiny = [word for word in tiny if not ("game=xor" in words and word.startswith("gif"))]
        if any("pygame_catch" in word for word in words):  # a function ends its own games
            tiny = [word for word in tiny if not word.startswith(("max_steps", "gif"))]
        return [*words, *(["generations=5"] if resumes else tiny)]
    if words[0] == "replay" and not any(word.endswith(".json") for word in words[:2]):
        return [*words, "--max-steps", 20]
    return [*words, *OPTIONS.get(words[0], [])]


def our_arguments(words):
    """None for a command that is not `flappy`."""
    for start, name in [("scripts/train.py", ["train"]), ("flappy", [])]:
        if start in words and words[0] in ("flappy", "python", "torchrun"):
            return name + words[words.index(start) + 1 :]
    return None


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```" in page.read_text()], ids=lambda page: page.name
)
def test_a_pages_commands_and_code_run(page, flappy, train, monkeypatch):
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copytree(DATA / "neurosnake", ".", dirs_exist_ok=True)
    Path("me.csv").write_text(
        "speed,distance,width,height,altitude,jump\n" + "7,90,17,35,0,1\n7,300,17,35,0,0\n" * 2
    )
    monkeypatch.setattr(window.Window, "flip", lambda self: self.tapped.append("q"))
    train("outputs/mine")

    for line in "".join(blocks(page, "sh")).splitlines():
        words = shlex.split(re.sub(r"\bRUN\b", "outputs/mine", line), comments=True)
        if arguments := our_arguments(words):
            if "--help" not in arguments:
                result = flappy(*shrunk(arguments))
                assert result.status in ((0, 1, 3) if "prove" in arguments else (0,)), (
                    line,
                    result,
                )
        elif words[:2] == ["python", "-m"]:
            assert importlib.util.find_spec(words[2]), line
        elif words[:1] == ["python"]:  # test_examples.py runs these
            assert (ROOT / words[1]).exists(), line
        elif words[:1] == ["make"]:
            assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text()
    for code in blocks(page, "python"):
        exec(code, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readmes_gif_is_small():
    assert (ROOT / "docs/flock.gif").stat().st_size < 1_000_000


def test_the_functions_that_a_reader_is_sent_to_are_the_ones_that_run(train, monkeypatch):
    page, ran = (ROOT / "docs/how-it-works.md").read_text(), set()
    rows = re.findall(r"^\| \d+ \| (.*?) \| .*?\(\.\./(.*?)\)", page, re.MULTILINE)
    assert len(rows) == len(set(re.findall(r"\(\.\./flappy/.*?\)", page))) <= 10
    monkeypatch.setattr("flappy.compiler.compiled_game._KEPT", {})
    sys.setprofile(lambda frame, *_: ran.add(frame.f_code))
    try:
        train("run")
    finally:
        sys.setprofile(None)
    for names, file in rows:
        here = [code.co_qualname for code in ran if code.co_filename == str(ROOT / file)]
        for name in re.findall("`(.*?)`", names):
            assert any(found.endswith(name) for found in here), name
