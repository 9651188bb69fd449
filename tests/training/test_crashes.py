"""Real processes, real signals."""

import errno
import json
import os
import resource
import shutil
import signal
import time
from pathlib import Path

import pytest
from conftest import SMALL, ending, load, start

from benchmarks import kills


def wait_for(process, words):
    assert any(words in line for line in process.stdout), process.stderr.read()


def interrupt(process, number):
    process.send_signal(number)
    out, err = process.communicate(timeout=20)  # far less than the work that was left
    assert (process.returncode, err) == (130, "")
    return out


def test_kill_9_loses_nothing(tmp_path):
    assert kills.differences(tmp_path, [*SMALL, "algo=neat"], kills=1) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_the_run_resumes_exactly(flappy, train, number):
    process = start("train", *SMALL, "generations=1000000", "hydra.run.dir=my run")
    wait_for(process, "generation 1/")
    time.sleep(0.2)
    assert "train 'resume=my run'" in interrupt(process, number)
    run = Path("my run")
    summary = json.loads((run / "summary.json").read_text())
    assert summary["stop"] == "interrupted"
    assert len((run / "history.csv").read_text().splitlines()) == summary["generations"] + 1
    total = f"generations={summary['generations'] + 3}"
    assert flappy("train", "resume=my run", total).status == 0
    assert ending(run) == ending(train("whole", total))


@pytest.mark.parametrize("engine", ["fused", "tensor"])
def test_ctrl_c_is_heard_inside_an_endless_episode(flappy, engine):
    flappy("train", "hydra.run.dir=immortal")
    job = ["init_from=immortal", "max_steps=1000000000", f"engine={engine}", "hydra.run.dir=run"]
    process = start("train", *job)
    wait_for(process, "Run folder")
    time.sleep(0.5)
    assert "resume=run" in interrupt(process, signal.SIGINT)
    assert load("run/last.pt")["totals"]["generations"] == 0


def test_ctrl_c_ends_a_whole_sweep(flappy):
    process = start("train", "-m", *SMALL, "generations=1000000", "seed=0,1", "hydra.sweep.dir=s")
    wait_for(process, "generation 1/")
    interrupt(process, signal.SIGINT)
    assert os.listdir("s") == ["0"]


def test_a_file_that_cannot_grow_leaves_the_last_checkpoint(flappy, train):
    run = train("run", "model=conv")
    before = (run / "last.pt").read_bytes()

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2,) * 2)

    process = start("train", "resume=run", "generations=8", preexec_fn=limit)
    _, err = process.communicate()
    assert (process.returncode, err) == (2, "error: can't write run/last.pt: File too large\n")
    assert (run / "last.pt").read_bytes() == before
    assert flappy("train", "resume=run", "generations=8").status == 0
    assert ending(run) == ending(train("whole", "model=conv", "generations=8"))


def test_a_disk_that_fills_at_any_save_loses_nothing(flappy, train, monkeypatch):
    whole, fsync = ending(train("whole", "generations=8")), os.fsync
    half = train("half")
    for allowed in range(100):
        run, calls = shutil.copytree(half, half.with_name(f"run{allowed}")), iter(range(allowed))

        def fill(descriptor, calls=calls):
            if next(calls, None) is None:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        monkeypatch.setattr(os, "fsync", fill)
        result = flappy("train", f"resume={run}", "generations=8")
        monkeypatch.setattr(os, "fsync", fsync)
        if result.status == 0:
            break
        result.refused("can't write", "No space left")
        assert not list(run.glob(".*partial"))
        assert flappy("train", f"resume={run}", "generations=8").status == 0
        assert ending(run) == whole
    assert 8 < allowed < 99


def test_a_second_run_compiles_nothing(flappy):
    job = ["train", *SMALL, "model=conv", "generations=1"]
    flappy(*job)
    out, err = start(*job).communicate()
    assert "Test:" in out and "Compiling" not in out and err == ""
