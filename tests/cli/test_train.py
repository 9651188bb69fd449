import os
import shlex
from pathlib import Path

import pytest
import torch
import yaml
from conftest import SMALL, load


@pytest.mark.parametrize(
    "name",
    ["my run", "josé", "a,b", "lr=0.1", "a (1)", "[bold]x[red]", "it's", "{x}", "a\\b", "007"],
)
def test_odd_paths_and_names_work_and_print_as_typed(flappy, name):
    result = flappy("train", *SMALL, "generations=1", f"hydra.run.dir={name}", f"name={name}")
    assert f"Run folder: {name}\n" in result.out
    assert load(Path(name, "champion.pt"))["config"]["name"] == name
    (replay,) = [line for line in result.out.splitlines() if line.startswith("Replay:")]
    assert flappy(*shlex.split(replay)[2:]).status == 0
    assert flappy("train", f"resume={name}", "generations=2").status == 0
    assert flappy("train", *SMALL, "generations=1", f"init_from={name}").status == 0
    assert f"{name}/champion.pt" in flappy("evaluate", name).out


def test_a_tilde_is_the_home_folder(flappy, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    flappy("train", *SMALL, "generations=1", "hydra.run.dir=~/a")
    assert flappy("train", "resume=~/a", "generations=2").status == 0
    assert flappy("evaluate", "~/a/champion.pt").status == 0
    assert os.listdir() == ["home"]


def test_a_name_cannot_leave_outputs_or_reach_the_terminal(flappy):
    result = flappy("train", *SMALL, "generations=1", "name=../../\x1b[2Jx")
    assert result.status == 0 and "\x1b" not in result.out
    assert len(list(Path().glob("outputs/*/champion.pt"))) == 1
    assert "\x1b" not in flappy("evaluate", "\x1b[2J\n").err


def test_a_sweep_has_a_folder_for_each_job(flappy, train):
    result = flappy("train", "-m", *SMALL, "generations=4", "seed=range(0,2)", "algo=ga,es")
    jobs = sorted(Path().glob("outputs/*/*/config.yaml"))
    configs = [yaml.safe_load(path.read_text()) for path in jobs]
    assert [(c["seed"], c["algo"]["name"]) for c in configs] == [
        (0, "ga"),
        (0, "es"),
        (1, "ga"),
        (1, "es"),
    ]
    assert "Job 4 of 4: seed=1 algo=es" in result.out
    alone = train("alone", "seed=1", "algo=es")
    assert jobs[3].with_name("history.csv").read_text() == (alone / "history.csv").read_text()


def test_a_sweep_takes_hydras_folder_settings(flappy):
    places = ["hydra.sweep.dir=my sweep", "hydra.sweep.subdir=seed ${seed}"]
    assert flappy("train", "--multirun", *SMALL, "generations=1", "seed=3,4", *places).status == 0
    assert sorted(os.listdir("my sweep")) == ["seed 3", "seed 4"]
    flappy("train", "--multirun", *SMALL, "seed=5,4", *places).refused("seed 4")
    assert len(os.listdir("my sweep")) == 2


def test_a_limit_on_the_address_space_counts_as_the_memory(flappy, monkeypatch):
    monkeypatch.setattr("psutil.Process.rlimit", lambda process, kind: (6 * 10**9, -1))
    flappy("train", "population_size=10000000").refused("has 6.0 GB")


def test_running_out_of_memory_gets_one_line(flappy, monkeypatch):
    monkeypatch.setattr(torch, "save", lambda *given: torch.empty(2**60, dtype=torch.uint8))
    flappy("train").refused("out of memory")


def test_a_number_in_quotes_is_that_number(flappy):
    Path("mine/game").mkdir(parents=True)
    Path("mine/game/quoted.yaml").write_text(
        'defaults: [flappy]\ngravity: "0.3"\nflap_speed: " -2e0"'
    )
    out = flappy("train", "-cd", "mine", "game=quoted", "-c", "job").out
    assert "gravity: 0.3\n" in out and "flap_speed: -2\n" in out
