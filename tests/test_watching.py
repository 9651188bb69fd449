"""Pilots, evaluate and replay."""

import json
import os
import pty
import re
import shlex
import signal
from pathlib import Path

import pytest
import torch
from conftest import GAMES, config, start
from reference import Reference

from flappy.analysis.evaluation import evaluate, wilson_interval
from flappy.engines import make_engine
from flappy.games.courses import Courses
from flappy.policies import Pilot
from flappy.view.terminal import picture

TRACKER = ["--pilot", "tracker", "--game", "flappy_pixel", "--max-steps", 2_000_000]


def flown(game, name, episodes, max_steps):
    game, pilot = config(f"game={game}").game, Pilot(name)
    return evaluate(make_engine(game, pilot), pilot, episodes, max_steps).summary()


def test_the_tracker_flaps_at_the_published_line():
    game, pilot, course = config("game=flappy_pixel").game, Pilot("tracker"), Courses.test(1, 3)
    tops = game.course_values(course.draw(torch.tensor(0), torch.arange(30), 21).tolist())
    reference = Reference("flappy_pixel", tops)
    for stretch in make_engine(game, pilot).trace(pilot, course, 2000):
        for action in stretch.actions.flatten().tolist():
            assert action == reference.tracker_flaps(83)
            reference.step(action)
    assert reference.score == 25


def test_the_pilots_fly_as_published():
    tracker = flown("flappy_pixel", "tracker", 400, 2_000_000)
    assert 600 <= tracker["mean"] <= 850 and tracker["survival"] < 0.02
    assert flown("flappy_pixel", "eased", 100, 2_000_000)["mean"] > 2000
    assert flown("flappy_pixel", "planner", 3, 500_000)["survival"] == 1
    assert flown("flappy", "tracker", 100, 1000)["mean"] < 2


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


def test_wilson_intervals():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson_interval(1000, 1000) == (pytest.approx(0.99617, abs=1e-5), 1)
    assert wilson_interval(0, 20) == (0, pytest.approx(0.1611, abs=1e-4))


def test_evaluate_defaults_to_the_newest_run_and_takes_rule_changes(flappy, train):
    flappy("evaluate").refused("no run")
    train("outputs/b")
    train("outputs/a/deeper", "model=conv")
    assert "outputs/a/deeper/champion.pt" in flappy("evaluate").out
    assert "tensor engine" in flappy("evaluate", "--set", "game.pipe_spacing=5").out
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
        ("evaluate --pilot tracker --set engine=tensor", "fused"),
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
    assert flappy("replay", "game.JSON", "--last", 5).out == live and "hit the" in live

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


def test_the_terminal_picture_is_what_the_conv_network_sees():
    game = config("model=conv").game
    state = game.reset(Courses.test(1), 1)
    for time in range(28):
        state = game.step(state, torch.tensor([[time % 11 == 4]]))
        lines = picture(game.scene(state), 40, 8).plain.split("\n")
        halves = [[c in "█" + half for c in line] for line in lines for half in "▀▄"]
        assert halves[:15] == (game.observe(state)[0, 0, 0] > 0).tolist()


def test_ctrl_c_in_a_replay_restores_the_screen():
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm-256color"}
    process = start("replay", "--pilot", "planner", stdout=theirs, env=environment)
    os.close(theirs)
    seen = b""
    while b"step 3" not in seen:
        seen += os.read(ours, 65536)
    process.send_signal(signal.SIGINT)
    while b"\x1b[?1049l" not in seen or b"\x1b[?25h" not in seen:  # the main screen, and the cursor
        seen += os.read(ours, 65536)
    assert process.wait() == 130
    assert b"\x1b[2J" not in seen  # clearing between frames would flicker
    os.close(ours)
