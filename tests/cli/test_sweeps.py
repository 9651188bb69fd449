"""Hydra's own ways of sweeping, with its real plugins."""

import os
import sys
from pathlib import Path

import pytest
import yaml
from conftest import SMALL, ending, load, start

import flappy as api
from flappy.config import launchers
from flappy.config.launchers import Sweep
from flappy.training.callbacks.notices import Notices

JOB = [*SMALL, "generations=3"]
DECLARED = """
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(2)
      fitness: score,calm
"""


@pytest.fixture(autouse=True)
def lab(flappy):
    for name, text in [
        ("experiment/study.yaml", DECLARED),
        ("fitness/calm.py", "def f(o): return -o.steps"),
    ]:
        Path("lab", name).parent.mkdir(parents=True)
        Path("lab", name).write_text(text)


def finished(*arguments):
    """In a process of its own, since a launcher sets up logging, and keeps its workers."""
    out, err = (process := start("train", *arguments)).communicate(timeout=200)
    assert process.returncode == 0, err
    return out


def test_a_declared_sweep_gives_the_same_runs_serially_and_through_the_launchers(flappy):
    job = ["-cd", "lab", "experiment=study", *JOB]
    assert flappy("train", *job, "hydra.sweep.dir=serial").status == 0
    finished(*job, "hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "hydra.sweep.dir=joblib")
    finished(*job, "seed=0", "fitness=calm", "hydra/launcher=submitit_local", "hydra.sweep.dir=s")
    assert sorted(os.listdir("joblib")) == ["0", "1", "2", "3"]
    for number in "0123":
        assert ending(Path("joblib", number)) == ending(Path("serial", number))
    assert ending(Path("s/0")) == ending(Path("serial/1")) != ending(Path("serial/0"))
    with pytest.raises(api.BadInput, match="--multirun"):
        api.configure("lab", experiment="study")


def test_optuna_maximises_the_validation_score():
    search = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "hydra.sweeper.n_jobs=1"]
    space = ["model.init.scale=interval(0.1,2)", "population_size=int(interval(4,20))"]
    finished("-m", *JOB, *search, "hydra.sweeper.sampler.seed=0", *space, "hydra.sweep.dir=s")
    scores = [load(f"s/{number}/champion.pt")["validation"]["score"] for number in range(4)]
    best = yaml.safe_load(Path("s/optimization_results.yaml").read_text())["best_value"]
    assert best == max(scores) > min(scores)


@pytest.mark.parametrize(
    ("words", "jobs", "threads"),
    [("joblib", 2, 4), ("joblib", 100, 1), ("joblib hydra.launcher.n_jobs=4", 100, 2),
     ("submitit_local", 4, 2), ("submitit_slurm hydra.launcher.cpus_per_task=4", 4, None)],
)  # fmt: skip
def test_parallel_jobs_share_out_the_cores(words, jobs, threads, monkeypatch):
    monkeypatch.setattr(launchers, "default_threads", lambda: 8)
    assert Sweep.of(f"hydra/launcher={words}".split(), True, None).threads(jobs) == threads


@pytest.mark.parametrize(
    ("words", "named"),
    [("hydra/launcher=joblib", "--multirun"), ("-m hydra/launcher=nope", "nope"),
     ("-m hydra/sweeper=optuna", "nothing to choose"), ("-m seed=interval(0,1)", "optuna"),
     ("-m hydra/sweeper=optuna seed=0,1 hydra.sweeper.direction=minimize", "maximize"),
     ("-m hydra/sweeper=optuna sead=0,1", "sead"), ("-m hydra/launcher=joblib seed=0,-1", "seed"),
     ("~seed", "seed"), ("game=gym game.id=CartPole-v1 ~game.kwargs.x", "no such key")],
)  # fmt: skip
def test_a_sweep_that_cannot_run_is_refused_before_any_job(flappy, words, named):
    flappy("train", *words.split()).refused(named)
    assert not Path("outputs").exists()


def test_a_tilde_removes_what_a_file_has_set(flappy):
    settings = "game: {id: Pendulum-v1, kwargs: {g: 3}}\nmax_seconds: 5"
    Path("lab/experiment/e.yaml").write_text("defaults: [override /game: gym]\n" + settings)
    out = flappy(
        "train", "-cd", "lab", "experiment=e", "~max_seconds", "~game.kwargs.g", "-c", "job"
    ).out
    assert (yaml.safe_load(out)["max_seconds"], yaml.safe_load(out)["game"]["kwargs"]) == (None, {})


def test_a_job_that_is_requeued_resumes(flappy, train, monkeypatch):
    def launch(sweep, task, root, jobs):
        with monkeypatch.context() as preempted, pytest.raises(SystemExit):  # as submitit ends it
            preempted.setattr(Notices, "on_generation", lambda _, r: r.generation < 2 or sys.exit())
            task(0, jobs[0])
        assert load(root / "0/last.pt")["totals"]["generations"] == 2
        return [task(0, jobs[0])]

    monkeypatch.setattr(Sweep, "launch", launch)
    job = ["-m", *JOB, "hydra/launcher=submitit_local", "hydra.sweep.dir=s"]
    assert flappy("train", *job).status == 0
    assert ending(Path("s/0")) == ending(train("whole", "generations=3"))


def test_a_login_node_needs_no_gpu_and_little_memory(flappy, monkeypatch):
    monkeypatch.setattr(Sweep, "launch", lambda sweep, task, root, jobs: [0.0] * len(jobs))
    job = ["train", "-m", "device=cuda", "population_size=10000000", "model.hidden=[999]"]
    assert flappy(*job, "hydra/launcher=submitit_slurm").status == 0
    flappy(*job, "hydra/launcher=submitit_local").refused("memory")
