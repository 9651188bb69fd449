import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA, SMALL
from PIL import Image


def compared(flappy, *arguments):
    result = flappy("compare", "--episodes", 30, "--json", *arguments)
    assert result.status == 0, result.err
    return json.loads(result.out)


def test_runs_are_ranked_on_the_same_courses_and_only_under_the_same_rules(flappy, train):
    train("outputs/dense", "generations=6")
    train("outputs/conv", "model=conv")
    train("outputs/narrow", "game.gap=5")
    shutil.copytree(DATA / "neurosnake", "outputs/theirs")
    tables = compared(flappy, "--pilot", "planner", "--seed", 5)["tables"]
    assert [(t["game"], t["rules"], len(t["rows"])) for t in tables] == [
        ("flappy", {"gap": 6}, 3),
        ("flappy", {"gap": 5}, 2),
        ("snake", {}, 1),
    ]
    scores = [row["score"] for row in tables[0]["rows"]]
    assert scores == sorted(scores, reverse=True) and scores[0] == 8

    (row,) = (row for row in tables[0]["rows"] if row["name"] == "dense")
    alone = json.loads(
        flappy("evaluate", "outputs/dense", "--episodes", 30, "--seed", 5, "--json").out
    )
    first, *_, last = csv.DictReader(Path("outputs/dense/history.csv").read_text().splitlines())
    assert (row["score"], row["survival"]) == (alone["mean"], alone["survival"])
    assert (row["architecture"], row["parameters"], row["generations"]) == ("5-8-1", 57, 6)
    assert (row["first_score"], row["last_score"]) == (float(first["mean"]), float(last["mean"]))


def test_a_broken_run_is_named_and_passed_over(flappy, train):
    good = train("outputs/good")
    for name, file in [("a", "champion.pt"), ("b", "history.csv"), ("c", "summary.json")]:
        (shutil.copytree(good, Path("outputs", name)) / file).write_text("oops")
    (shutil.copytree(good, Path("outputs/d")) / "champion.pt").unlink()
    result = flappy("compare", "--episodes", 5)
    assert result.status == 0 and "good" in result.out
    assert [line.split()[2] for line in result.err.splitlines()] == [
        f"outputs/{n}:" for n in "abcd"
    ]
    flappy("compare", "outputs/a").refused("outputs/a")


def test_group_joins_the_seeds_of_a_sweep(flappy):
    job = [
        *SMALL,
        "target_score=1",
        "generations=30",
        "seed=0,1,2",
        "algo=ga,es",
        "hydra.sweep.dir=study",
    ]
    flappy("train", "-m", *job)
    singles = compared(flappy, "study")["tables"][0]["rows"]
    groups = compared(flappy, "study", "--group", "--plot", "a.png", "--csv", "a.csv")["tables"][0][
        "rows"
    ]
    (es,) = (row for row in groups if row["name"] == "algo=es")
    members = [row for row in singles if row["name"][-1] in "135"]
    scores = [row["score"] for row in members]
    assert (len(groups), es["runs"], es["score"]) == (2, 3, pytest.approx(np.mean(scores)))
    assert es["interval"] == pytest.approx(4.302653 * np.std(scores, ddof=1) / 3**0.5)
    assert es["generations_to_solve"] == np.median(
        [r["generations"] for r in members if r["solved"]]
    )
    assert Image.open("a.png").width > 800 and len(Path("a.csv").read_text().splitlines()) == 3


def test_names_stay_text(flappy, train):
    names = ["[bold]x", "\x1b[2Jy", "=1+1", "$a_b_c$"]
    for name in names:
        shutil.copytree(
            Path("run") if Path("run").exists() else train("run"), Path("outputs", name)
        )
    out = flappy("compare", "--episodes", 2, "--csv", "a.csv", "--plot", "a.svg").out
    assert "[bold]x" in out and "\\x1b[2Jy" in out and "\x1b" not in out
    assert ",'=1+1," in Path("a.csv").read_text() and "\x1b" not in Path("a.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("", "no run"),
        ("gone", "gone"),
        ("run --pilot timer", "timer"),
        ("run --csv run/history.csv", "not a comparison"),
        ("run --plot a.txt", ".png"),
    ],
)
def test_bad_arguments_get_one_line(flappy, train, arguments, named):
    train("run", "generations=1")
    flappy("compare", *arguments.split()).refused(named)


def test_a_copy_of_a_run_is_no_further_seed(flappy, train):
    for seed in range(2):
        train(f"study/{seed}", f"seed={seed}", "max_steps=400")
    (before,) = compared(flappy, "study", "--group")["tables"][0]["rows"]
    shutil.copytree("study/0", "study/copy")
    result = flappy("compare", "study", "--group", "--episodes", 30, "--json")
    assert json.loads(result.out)["tables"][0]["rows"] == [before] and before["runs"] == 2
    assert "only study/0 counts" in result.err
