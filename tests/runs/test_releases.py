import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA, load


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


def as_stored(config):
    """Each value by its path, so that a later release may add keys anywhere."""
    if not isinstance(config, dict | list):
        return {(): config}
    parts = config.items() if isinstance(config, dict) else enumerate(config)
    return {(key, *path): leaf for key, part in parts for path, leaf in as_stored(part).items()}


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
@pytest.mark.parametrize(
    ("name", "again"),
    [("walk", "game=walk fitness=auto"), ("parts", "game=walk fitness=cost algo=climber"),
     ("harvest", "--game-module lab/harvest.py max_steps=auto test_episodes=auto")],
)  # fmt: skip
def test_a_run_of_0_5_0_goes_on_as_that_release_would_have_bred_it(flappy, name, again):
    shutil.copytree(DATA / "release_0_5", ".", dirs_exist_ok=True)
    before = load(f"{name}/last.pt")["config"]
    result = flappy("train", "-cd", "lab", f"resume={name}", "generations=4", *again.split())
    assert result.status == 0 and "anew" not in result.err, result.err
    assert (
        as_stored(before | {"generations": 4}).items()
        <= as_stored(load(f"{name}/last.pt")["config"]).items()
    )
    ours, theirs = (
        np.loadtxt(file, delimiter=",", skiprows=1)[:, :6]
        for file in (f"{name}/history.csv", f"{name}_unbroken.csv")
    )
    np.testing.assert_allclose(ours, theirs, 1e-4)
