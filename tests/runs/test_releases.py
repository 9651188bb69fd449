import json
import shutil
from pathlib import Path

import pytest
from conftest import DATA


def test_what_the_first_release_stored_opens_whole(flappy):
    run = shutil.copytree(DATA / "release_0_1", Path("run"))
    reported = json.loads((run / "summary.json").read_text())["test"]
    assert json.loads(flappy("evaluate", run, "--json").out) == reported
    assert "score 1 after 31 steps, hit the upper pipe" in flappy("replay", run / "game.json").out
    assert flappy("compare", run, "--episodes", 2).err == ""
    assert flappy("train", f"resume={run}", "generations=6").status == 0
    assert (
        (run / "history.csv").read_text().startswith((DATA / "release_0_1/history.csv").read_text())
    )
    assert not list(run.glob("*edited*"))


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("dense", "score 1 after 31 steps, hit the upper pipe"),
        ("conv", "score 1 after 31 steps, hit the upper pipe"),
        ("solved", "score 58 after 1,000 steps, still alive"),
        ("snake", "score 35 after 593 steps, filled the board"),
        ("imitation", "score 41 after 270 steps, hit the small cactus"),
        ("cartpole", "score 100 after 100 steps, still upright"),
    ],
)
def test_what_the_second_release_stored_opens_scores_the_same_and_resumes(flappy, name, ending):
    run = shutil.copytree(DATA / "release_0_2" / name, Path("run"))
    module = ["--game-module", DATA / "release_0_2/game/cartpole.py"]
    before, history = (
        json.loads((run / "summary.json").read_text()),
        (run / "history.csv").read_text(),
    )
    result = flappy("evaluate", run, "--json", *module)
    assert (json.loads(result.out), result.err) == (before["test"], "")
    assert ending in flappy("replay", run / "game.json", *module).out
    assert ending in flappy("replay", run, "--seed", 3, *module).out
    assert flappy("replay", run, "--flock", *module).status == 0

    result = flappy("train", "resume=run", *module)
    after = json.loads((run / "summary.json").read_text())
    assert (after, result.err) == (
        before | {key: after[key] for key in ("engine", "architecture")},
        "",
    )
    total = before["generations"] + 3
    assert (
        flappy("train", "resume=run", f"generations={total}", "target_score=null", *module).status
        == 0
    )
    rows = (run / "history.csv").read_text()
    assert rows.startswith(history) and rows.count("\n") == total + 1
