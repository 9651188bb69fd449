import shutil
from pathlib import Path

import pytest
from conftest import ROOT, SMALL


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("9.8, 1.0", "9.9, 1.0", True),
        ("score=state.steps,", "score=2 * state.steps,", True),
        ("[x / TRACK, speed,", "[x / TRACK, -speed,", True),
        (
            "        return state.adv",
            "        cause = cause | (state.time > 120)\n        return state.adv",
            True,
        ),
        ("# to either side", "# left or right", False),
        ("torque", "turning", False),
    ],
)
def test_changed_rules_are_noticed(flappy, train, old, new, changed):
    path = shutil.copytree(ROOT / "examples/cartpole", Path("mine")) / "game/cartpole.py"
    run = train("run", "--config-dir", "mine", "game=cartpole", "population_size=200")
    module, before = ["--game-module", path], (run / "last.pt").read_bytes()
    assert flappy("replay", run, "--record", "game.json", *module).err == ""
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))

    for command in ("evaluate run --json", "replay run", "compare run --episodes 2"):
        result = flappy(*command.split(), *module)
        assert (result.status, "rules of cartpole have changed" in result.err) == (0, changed)
    if "2 * state" in new:
        assert "have changed" in flappy("replay", "game.json", *module).err
    result = flappy("train", "resume=run", "generations=5", *module)
    if changed:
        result.refused("have changed", "init_from=")
        assert (run / "last.pt").read_bytes() == before
    result = flappy("train", *SMALL, "generations=1", "init_from=run", *module)
    assert (result.status, result.err) == (0, "")
