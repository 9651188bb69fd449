import json
import re
import shlex
from pathlib import Path

import pytest
from conftest import GAMES

TRACKER = ["--pilot", "tracker", "--game", "flappy_pixel", "--max-steps", 2_000_000]


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize("pilot", ["tracker", "eased", "planner"])
def test_replay_shows_the_game_that_evaluate_scored(flappy, game, pilot):
    who = ["--pilot", pilot, "--game", game, "--seed", 4, "--max-steps", 600]
    result = json.loads(flappy("evaluate", *who, "--episodes", 1, "--json").out)
    assert f"score {result['min']} after" in flappy("replay", *who).out


def test_forensics_name_the_drop_and_lead_to_the_worst_game(flappy):
    out = flappy("evaluate", *TRACKER, "--episodes", 50).out
    assert "a drop from a high gap to a low one" in out and "upper pipe 50" in out
    report = json.loads(flappy("evaluate", *TRACKER, "--episodes", 50, "--forensics").out)
    assert sum(report["deaths_by_drop"].values()) == 50
    assert min(map(float, report["deaths_by_drop"])) >= 160

    command = shlex.split(out.splitlines()[-1].partition(":")[2])
    assert command[-4:] == ["--seed", str(report["worst_seed"]), "--last", "30"]
    header, *steps, final, ending = flappy(*command[1:]).out.splitlines()
    assert header.split()[:3] == ["step", "y", "speed"] and len(steps) == 30
    assert all(row.split()[-1] in ("flap", "fall") for row in steps)
    _, y, _, x, gap_top, _ = map(float, final.split())
    assert y < gap_top and 0 < x < 74
    assert f"score {report['min']} after" in ending and "upper pipe" in ending


def test_episode_i_under_seed_n_is_course_n_plus_i(flappy):
    together = json.loads(flappy("evaluate", *TRACKER, "--seed", 10, "--episodes", 3, "--json").out)
    out = flappy("replay", *TRACKER, "--seed", 10, "--games", 3).out
    scores = [int(score.replace(",", "")) for score in re.findall(r"score ([\d,]+)", out)]
    assert together["mean"] == sum(scores) / 3 and len(set(scores)) == 3


def test_evaluate_defaults_to_the_newest_run_and_takes_rule_changes(flappy, train):
    flappy("evaluate").refused("no run")
    train("outputs/b")
    train("outputs/a/deeper", "model=conv")
    assert "outputs/a/deeper/champion.pt" in flappy("evaluate").out
    assert "tensor engine" in flappy("evaluate", "--set", "engine=tensor").out
    roomy = flappy("evaluate", "--pilot", "tracker", "--set", "game.gap=9", "--json")
    assert json.loads(roomy.out)["mean"] > 2


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("evaluate run --episodes 0", "--episodes"),
        ("evaluate run --episodes many", "--episodes"),
        ("evaluate run --set game.gap=99", "game.gap"),
        ("evaluate run --set game.gapp=5", "game.gap?"),
        ("evaluate run --set game.observation=offsets", "game.observation"),
        ("evaluate run --set seed=1", "seed"),
        ("evaluate run --pilot tracker", "not both"),
        ("evaluate run --game flappy", "--pilot"),
        ("evaluate --pilot ace", "tracker, eased, planner"),
        ("evaluate --pilot tracker --game pong", "pong"),
        ("replay run --last 0", "--last"),
        ("replay run --record run/champion.pt", ".json"),
        ("replay run --record run/summary.json", "not a recording"),
        ("replay run --record no/such/folder.json", "can't write"),
        ("replay run/summary.json", "not a flappy recording"),
        ("replay gone.json", "no such file"),
        ("fly", "fly"),
    ],
)
def test_bad_arguments_get_one_line(flappy, train, arguments, named):
    train("run", "generations=1")
    flappy(*arguments.split()).refused(named)


def test_a_recording_replays_the_same_game(flappy):
    who = ["--pilot", "tracker", "--game", "flappy_trees", "--set", "game.gap=80", "--seed", 2]
    assert flappy("replay", *who, "--record", "game.JSON").status == 0
    live = flappy("replay", *who, "--last", 5).out
    assert flappy("replay", "game.JSON", "--last", 5).out.endswith(live) and "hit the" in live

    content = json.loads(Path("game.JSON").read_text())
    Path("windows.json").write_text(json.dumps(content), encoding="utf-16")
    assert flappy("replay", "windows.json", "--last", 5).out == live
    for change, cause in [
        ({"actions": "012"}, "digits"),
        ({"course": [3]}, "gap top"),
        ({"format": 2}, "newer"),
    ]:
        Path("bad.json").write_text(json.dumps(content | change))
        flappy("replay", "bad.json").refused("bad.json", cause)
