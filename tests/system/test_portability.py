"""What Windows and macOS would run, as far as Linux can show it."""

import os
import pty
import subprocess
import sys
from pathlib import Path

import psutil
from conftest import SMALL, ending, start

WITHOUT_POSIX = os.environ | {"PYTHONPATH": str(Path(__file__).with_name("without_posix"))}
GYM = ["game=gym", "game.id=CartPole-v1", "threads=2", "generations=2", "max_steps=30"]
GYM += ["test_episodes=2", "validation_episodes=2", "gif_seconds=0.1"]

SCRIPT = f"""
import multiprocessing, os, flappy
from flappy import cli

def train(run):
    assert not hasattr(os, "fork")
    assert cli.run(["train", *{SMALL}, "generations=2", f"hydra.run.dir={{run}}"]) == 0
    flappy.resume(run, generations=4)
    assert flappy.replay(run, seconds=0.2).gif
    assert cli.run(["train", *{GYM}, "hydra.run.dir=gym"]) == 0

if __name__ == "__main__":
    child = multiprocessing.get_context("spawn").Process(target=train, args=["spawned"])
    child.start()
    child.join()
    raise SystemExit(child.exitcode)
"""


def test_a_spawned_process_with_no_posix_trains_resumes_replays_and_plays_gymnasium(train):
    Path("script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, "script.py"], env=WITHOUT_POSIX, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert ending(Path("spawned")) == ending(train("usual"))
    assert Path("gym/best.gif").exists()
    here = [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == os.getcwd()]
    assert [process.pid for process in here if "flappy.workers.worker" in process.cmdline()] == []


def test_a_key_ends_a_replay_in_a_terminal_with_no_posix():
    ours, theirs = pty.openpty()
    environment = WITHOUT_POSIX | {"TERM": "xterm-256color"}
    process = start("replay", "--pilot", "planner", stdin=theirs, stdout=theirs, env=environment)
    os.close(theirs)
    seen = b""
    while b"step 3" not in seen:
        seen += os.read(ours, 65536)
    os.write(ours, b"q")
    while b"\x1b[?1049l" not in seen:  # the main screen
        seen += os.read(ours, 65536)
    assert (process.wait(), process.stderr.read()) == (0, "")
    assert b"step 999" not in seen
    os.close(ours)
