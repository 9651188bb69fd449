"""Several ranks, all on 127.0.0.1."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from conftest import ROOT, SMALL, assert_equal, config, ending, random_population, start

from flappy.engines import make_engine
from flappy.engines.sharded import ShardedEngine
from flappy.errors import BadInput
from flappy.games import Courses

JOB = [*SMALL, "population_size=25", "threads=1", "device=cpu"]
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return str(listener.getsockname()[1])


def ranks(count, *arguments):
    """As torchrun starts them, but with nothing to clear up after a death. Each has a folder."""
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": str(count)}
    processes = []
    for rank in range(count):
        folder = Path(f"host{rank}" if rank else ".")
        folder.mkdir(exist_ok=True)
        environment = {**os.environ, **group, **LOOPBACK, "RANK": str(rank)}
        processes.append(start("train", *arguments, env=environment, cwd=folder))
    return processes


def until_it_has_trained(run):
    deadline = time.monotonic() + 120
    while not (run / "history.csv").exists() or (run / "history.csv").read_text().count("\n") < 4:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_two_ranks_under_torchrun_end_as_one_does(train):
    sweep = ["-m", *JOB, "generations=4", "algo=ga,neat", "hydra.sweep.dir=two"]
    where = ["--nproc-per-node", "2", "--master-addr", "127.0.0.1", "--master-port", free_port()]
    command = [sys.executable, "-m", "torch.distributed.run", *where, ROOT / "scripts/train.py"]
    result = subprocess.run(
        [*command, *sweep], env={**os.environ, **LOOPBACK}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("2 ranks") == result.stdout.count("Test:") == 2
    for job, algo in enumerate(["ga", "neat"]):
        runs = train(algo, *JOB, f"algo={algo}"), Path("two", str(job))
        assert ending(runs[0]) == ending(runs[1])
        a, b = (json.loads((run / "summary.json").read_text()) for run in runs)
        assert (a["test"], a["live_steps"]) == (b["test"], b["live_steps"])


def test_two_ranks_keep_a_hall_of_fame_and_an_archive_as_one_does(train):
    job = [*JOB, "generations=12"]
    for process in ranks(2, "-m", "game=volley,maze", *job, "hydra.sweep.dir=two"):
        assert process.communicate(timeout=120)[1] == "" and process.returncode == 0
    for number, game in enumerate(["volley", "maze"]):
        assert ending(Path("two", str(number))) == ending(train(game, f"game={game}", *job))


def test_two_ranks_play_gymnasium_as_one_does(train):
    job = ["game=gym", "game.id=gymnasium.envs:Pendulum-v1", *JOB, "max_steps=9", "generations=4"]
    for process in ranks(2, *job, "hydra.run.dir=two"):
        assert process.communicate(timeout=120)[1] == "" and process.returncode == 0
    assert ending(Path("two")) == ending(train("one", *job))


def test_a_killed_rank_ends_the_others_and_the_run_resumes_on_any_number(flappy, train):
    leader, victim, other = ranks(3, *JOB, "generations=100000", "hydra.run.dir=run")
    until_it_has_trained(Path("run"))
    victim.kill()
    for process in (leader, other):
        _, err = process.communicate(timeout=60)
        assert process.returncode == 2 and len(err.splitlines()) == 1 and "lost contact" in err
    victim.communicate()
    assert not [*Path("host1").iterdir(), *Path("host2").iterdir()]

    leader, follower = ranks(2, "resume=run")
    next(line for line in leader.stdout if line.startswith("generation"))
    follower.send_signal(signal.SIGTERM)  # as a scheduler might, on one host alone
    assert "Resume:" in leader.communicate(timeout=60)[0] and leader.returncode == 130
    assert follower.communicate(timeout=60) == ("", "")

    total = f"generations={json.loads(Path('run/summary.json').read_text())['generations'] + 2}"
    assert flappy("train", "resume=run", total).status == 0
    assert ending(Path("run")) == ending(train("whole", *JOB, total))


class Everyone:
    """A group in one process: `gather` returns what the ranks before this one have sent."""

    def __init__(self, rank, size, sent):
        self.rank, self.size, self._sent, self._calls = rank, size, sent, 0

    def gather(self, mine):
        self._calls += 1
        sent = self._sent.setdefault(self._calls, [])
        sent.append(mine)
        return torch.stack(sent + [mine] * (self.size - len(sent)))


@pytest.mark.parametrize("engine", ["fused", "tensor"])
@pytest.mark.parametrize(("players", "courses"), [(1, 1), (2, 1), (1, 7), (3, 11), (13, 2)])
def test_any_engine_and_any_job_shares_out(engine, players, courses):
    settings, sent = config(), {}
    birds, courses = random_population(settings.network, players), Courses.test(courses)
    alone = make_engine(settings.game, birds, engine, "cpu")
    for rank in range(3):
        sharded = ShardedEngine(alone, Everyone(rank, 3, sent))
        outcome = sharded.play(birds, courses, 60)
    assert_equal(outcome, alone.play(birds, courses, 60))


def test_ranks_that_have_bred_apart_are_refused():
    settings, sent = config(), {}
    with pytest.raises(BadInput, match="different populations"):
        for rank in range(2):
            birds = random_population(settings.network, 4, seed=rank)
            engine = make_engine(settings.game, birds, device="cpu")
            ShardedEngine(engine, Everyone(rank, 2, sent)).play(birds, Courses.test(1), 5)
