import csv
import io
import json
import os
import shutil
from pathlib import Path

import pytest
import torch
from conftest import SMALL, ending, load, logged, needs_cuda, start

from flappy.runs import checkpoints, folder


def summary(run):
    return json.loads((run / "summary.json").read_text())


def rows(run):
    with (run / "history.csv").open() as file:
        return list(csv.DictReader(file))


def test_a_run_folder_holds_what_the_docs_say(flappy):
    result = flappy("train", *SMALL, "generations=5")
    (run,) = Path("outputs").iterdir()
    assert result.status == 0 and f"replay {run}" in result.out and f"--logdir {run}" in result.out
    assert set(summary(run)) == {
        *(
            "game",
            "model",
            "algo",
            "engine",
            "device",
            "parameters",
            "architecture",
            "generations",
            "stop",
        ),
        *("seconds", "live_steps", "rollout_seconds", "test"),
    }
    assert list(summary(run)["test"]) == ["episodes", "mean", "min", "max", "survival", "deaths"]
    assert summary(run)["live_steps"] == sum(int(row["live_steps"]) for row in rows(run))
    assert list(rows(run)[0])[:4] == ["generation", "best", "mean", "worst"]
    means = [(int(row["generation"]), pytest.approx(float(row["mean"]))) for row in rows(run)]
    assert logged(run, "score/mean") == means
    for tag in ("fitness/best", "fitness/histogram", "population/diversity", "population/survival"):
        assert len(logged(run, tag)) == 5
    assert logged(run, "_hparams_/session_start_info")


@pytest.mark.parametrize("engine", ["fused", "tensor"])
def test_the_saved_champion_scores_the_reported_figure(flappy, train, engine):
    run = train("run", f"engine={engine}", "game=flappy_pixel", "max_steps=600")
    assert summary(run)["test"]["min"] < summary(run)["test"]["max"]
    for target in (run, run / "champion.pt", run / "last.pt"):
        assert json.loads(flappy("evaluate", target, "--json").out) == summary(run)["test"]


def test_the_champion_is_saved_at_every_improvement(train, monkeypatch):
    saved, save = [], checkpoints.save_champion

    def watch(path, snapshot, behaviour):
        save(path, snapshot, behaviour)
        saved.append((snapshot.totals.generations, load(path)["validation"]["score"]))

    monkeypatch.setattr(checkpoints, "save_champion", watch)
    scores = [float(row["champion_score"]) for row in rows(train("run", "generations=30"))]
    improvements = [(g + 1, s) for g, s in enumerate(scores) if g == 0 or s != scores[g - 1]]
    assert len(improvements) > 1 and set(improvements) <= set(saved)


def test_the_time_limit_stops_a_run(train):
    result = summary(train("run", "generations=1000000", "max_seconds=0.2"))
    assert result["stop"] == "time" and result["seconds"] >= 0.2


JOBS = [
    (f"algo={algo}", f"engine={engine}")
    for algo in ("ga", "truncation", "winners", "es")
    for engine in ("fused", *["tensor"] * (algo == "ga"))
] + [
    ("model=conv",),
    ("restart_every=2",),
    ("algo=neat", "algo.mutation.add_node=0.3"),
    ("algo=neat", "model.recurrent=true", "game=pendulum", "max_steps=20", "engine=tensor"),
    ("model=recurrent", "senses.noise=0.1"),
    ("algo=pgpe", "algo.patience=1"),
    ("game=pendulum", "algo.patience=2"),
    ("experiment=immortal", "game.gap_top_max=125", "population_size=100", "max_steps=400"),
    ("experiment=ten_birds",),
]


@pytest.mark.parametrize(
    "job", [*JOBS, pytest.param(("device=cuda",), marks=needs_cuda)], ids=" ".join
)
def test_n_generations_then_m_more_equal_n_plus_m(flappy, train, job):
    whole, parts = train("whole", *job, "generations=7"), train("parts", *job, "generations=3")
    if job in JOBS[::8]:  # a new process, which can have kept nothing, takes two seconds to start
        process = start("train", f"resume={parts}", "generations=7")
        assert process.wait() == 0, process.stderr.read()
    else:
        assert flappy("train", f"resume={parts}", "generations=7").status == 0
    assert ending(parts) == ending(whole)
    assert logged(parts, "score/mean") == logged(whole, "score/mean")
    assert logged(parts, "test/mean") == logged(whole, "test/mean")
    for key in ("test", "live_steps", "generations", "stop"):
        assert summary(parts)[key] == summary(whole)[key]


def test_logs_that_ran_ahead_of_the_checkpoint_are_rewound(flappy, train):
    whole, run = train("whole", "generations=9"), train("run", "generations=3")
    early = (run / "last.pt").read_bytes()
    flappy("train", "resume=run", "generations=6")
    (run / "last.pt").write_bytes(early)
    max(run.glob("events.*")).unlink()
    with (run / "history.csv").open("a") as file:
        file.write("7,1.")
    with next(run.glob("events.*")).open("ab") as file:
        file.write(b"half a record")
    assert flappy("train", "resume=run", "generations=9").status == 0
    assert ending(run) == ending(whole)
    assert logged(run, "score/best") == logged(whole, "score/best")


@pytest.mark.parametrize(
    "change",
    [
        "population_size=30",
        "seed=3",
        "episodes=9",
        "game.gap=7",
        "game=flappy_pixel",
        "model=conv",
        "model.hidden=[3]",
        "algo=es",
        "algo.elite_share=0.3",
        "fitness=score",
        "generations=2",
        "hydra.run.dir=elsewhere",
        "init_from=run",
        "typo=1",
    ],
)
def test_an_unsafe_change_on_resume_is_refused_by_name(flappy, train, change):
    run = train("run")
    before = {path: path.read_bytes() for path in run.rglob("*.*")}
    flappy("train", "resume=run", change).refused(change.partition("=")[0])
    assert {path: path.read_bytes() for path in run.rglob("*.*")} == before
    assert os.listdir() == ["run"]


def test_safe_changes_on_resume_are_applied_and_kept(flappy, train):
    run = train("run", "model=conv")
    changes = ["generations=6", "engine=tensor", "device=cpu", "threads=1", "max_seconds=500"]
    assert flappy("train", "resume=run/champion.pt", "model=conv", *SMALL, *changes).status == 0
    assert (summary(run)["engine"], summary(run)["generations"]) == ("tensor", 6)
    assert load(run / "last.pt")["config"]["max_seconds"] == 500
    flappy("train", "resume=run/last.pt", "generations=100", "target_score=0.1")
    assert (summary(run)["stop"], summary(run)["generations"]) == ("solved", 6)


def test_a_solved_run_goes_on_only_when_asked(flappy, train):
    run = train("run", "model=conv", "target_score=auto", "generations=200", "population_size=200")
    solved = summary(run)["generations"]
    assert "target_score=null" in flappy("train", "resume=run").out
    assert summary(run)["generations"] == solved
    flappy("train", "resume=run", "target_score=null", f"generations={solved + 2}")
    assert len(rows(run)) == solved + 2


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        (lambda text: "\ufeff" + text.replace("\n", "\r\n"), None),
        (lambda text: text.replace("\n", "\n,,\n").replace("generation", '"Generation"'), None),
        (lambda text: text.replace(",", ";"), "doesn't begin with"),
        (lambda text: "My run\n" + text, "doesn't begin with"),
        (lambda text: text.replace("\n2,", "\n5,"), "line 3"),
        (lambda text: text[: text.index("\n3,")], "ends at generation 2"),
    ],
)
def test_a_history_saved_by_a_spreadsheet_resumes_or_is_left_alone(flappy, train, edit, problem):
    whole, run = train("whole", "generations=6"), train("run")
    edited = edit((run / "history.csv").read_text()).encode()
    (run / "history.csv").write_bytes(edited)
    result = flappy("train", "resume=run", "generations=6")
    if problem:
        result.refused("history.csv", problem)
        assert (run / "history.csv").read_bytes() == edited
    else:
        assert ending(run) == ending(whole)


def test_last_pt_alone_is_enough_to_resume(flappy, train):
    whole, run = train("whole", "generations=6"), train("run")
    Path("copy").mkdir()
    (run / "last.pt").rename("copy/a (1).pt")
    assert flappy("train", "resume=copy/a (1).pt", "generations=6").status == 0
    assert ending(Path("copy"))[1:] == ending(whole)[1:] and rows(Path("copy")) == rows(whole)[4:]
    flappy("train", "resume=copy/a (1).pt").refused("already holds")
    flappy("train", "resume=run/champion.pt").refused("init_from")


def test_a_fresh_run_never_overwrites_an_old_one(flappy, train):
    before = ending(train("run"))
    flappy("train", *SMALL, "seed=1", "hydra.run.dir=run").refused("run already holds")
    assert ending(Path("run")) == before
    assert len({folder.new_folder("same second") for _ in range(5)}) == 5


def test_two_processes_cannot_write_to_one_run(flappy, train):
    run = train("run")
    with folder.locked(run):
        flappy("train", "resume=run", "generations=9").refused("in use")
    assert flappy("train", "resume=run", "generations=9").status == 0


@pytest.mark.parametrize("size", [1, 7])
def test_init_from_takes_the_network_and_the_game_from_the_checkpoint(train, size):
    shape = ["game=flappy_pixel", "model=conv", "model.filters=2", "game.view_rows=9"]
    source = load(train("source", *shape) / "champion.pt")
    run = train("warm", "init_from=source", f"population_size={size}", "game.gap=140")
    warm = load(run / "champion.pt")
    assert warm["config"]["model"] == source["config"]["model"]
    assert warm["config"]["game"] == {**source["config"]["game"], "gap": 140}
    if size == 1:
        assert torch.equal(warm["state_dict"]["3.weight"], source["state_dict"]["3.weight"])


def test_init_from_can_change_the_game_but_not_the_network(flappy, train):
    train("source", "model.hidden=[4,3]")
    config = load(train("warm", "init_from=source", "game=flappy_trees") / "champion.pt")["config"]
    assert (config["game"]["name"], config["game"]["observation"]) == ("flappy_trees", "features")
    for change in ("model=conv", "model.hidden=[8]", "game.observation=offsets"):
        flappy("train", "init_from=source", change).refused(change.partition("=")[0])


def test_a_resume_keeps_another_runs_champion_and_an_edited_config(flappy, train):
    run, other = train("run"), train("other", "seed=1")
    shutil.copy(other / "champion.pt", run)
    (run / "config.yaml").write_text((run / "config.yaml").read_text().replace("gap: 6", "gap: 5"))
    theirs = {name: (run / name).read_bytes() for name in ("champion.pt", "config.yaml")}
    err = flappy("train", "resume=run", "generations=6").err
    for name, content in theirs.items():
        (copy,) = Path("run").glob(name.replace(".", "_edited_*."))
        assert copy.read_bytes() == content and str(copy) in err
    assert flappy("train", "resume=run", "generations=7").err == ""


def test_a_champion_that_was_ahead_of_the_checkpoint_at_a_crash_is_kept(flappy, train):
    run = train("run", "generations=1")
    early = (run / "last.pt").read_bytes(), (run / "champion.pt").read_bytes()
    flappy("train", "resume=run", "generations=30")
    assert load(run / "champion.pt")["validation"] != load(io.BytesIO(early[1]))["validation"]
    assert not list(run.glob("champion_edited*"))
    ahead = (run / "champion.pt").read_bytes()
    (run / "last.pt").write_bytes(early[0])
    flappy("train", "resume=run", "generations=2")
    assert [path.read_bytes() for path in run.glob("champion_edited*")] == [ahead]


def test_the_newest_run_is_not_a_backup_and_is_named(flappy, train):
    old, new = train("outputs/old"), train("outputs/new")
    for run in (new, old):
        shutil.copytree(run, f"{run} backup", copy_function=shutil.copy)
    assert flappy("replay").out.splitlines()[0] == "The newest run is outputs/new"
