"""Runs with an archive, from training to each command."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from conftest import config, ending, logged
from PIL import Image

import flappy as api
from flappy.training.loop import Trainer

MAZE = ["game=maze", "episodes=1", "test_episodes=1", "max_steps=40"]


def figures(run):
    return json.loads(Path(run, "summary.json").read_text())["archive"]


@pytest.mark.parametrize(
    "job",
    ["algo=map_elites normalise=true archive.measures=[x,score]", "algo=cma_mae algo.batch=7",
     "algo=novelty archive.measures=[x,y,steps,score]", "algo=novelty model=graph"],
)  # fmt: skip
def test_a_resume_and_two_threads_give_the_same_archive(flappy, train, job):
    whole = train("whole", *MAZE, *job.split(), "generations=14", "threads=1")
    train("parts", *MAZE, *job.split(), "generations=6", "threads=2")
    for generations in (12, 14):
        assert flappy("train", "resume=parts", f"generations={generations}").status == 0
    assert ending(whole) == ending(Path("parts")) and figures(whole) == figures("parts")
    assert flappy("replay", "parts", "--flock").status == 0


def test_each_elite_plays_as_it_was_stored_in_python_and_on_the_command_line(flappy, train):
    run = train("run", *MAZE, "generations=12", "archive.cells=[20,20]")
    elites, job, history = api.archive(run), api.load_champion(run)[1], api.history(run)
    assert elites.measures.shape == (len(elites), 2) and elites.coverage == len(elites) / 400
    assert elites.qd_score == pytest.approx(float((elites.fitness + 40 * 2 * 0.025**2).sum()))
    assert (np.diff(history["qd_score"]) >= 0).all() and history["coverage"][-1] == elites.coverage
    assert (
        len(logged(run, "archive/coverage")) == 12 and Image.open(run / "archive.png").width > 500
    )
    assert figures(run)["test_qd_score"] == pytest.approx(elites.qd_score)
    for index in (0, len(elites) // 2, -1):
        played, (x, y) = (
            api.evaluate(elites.module(index), job, forensics=True),
            elites.measures[index].tolist(),
        )
        assert (played["mean"], played["counters"]) == (elites.fitness[index], {"x": x, "y": y})
        assert (
            json.loads(flappy("evaluate", run, "--cell", f"{x},{y}", "--forensics").out) == played
        )
        assert elites.at(elites.measures[index]) == index % len(elites)
    assert "that cell is empty" in flappy("replay", run, "--cell", "-0.9,0.9").err
    flappy("replay", run, "--cell", "0.9").refused("x,y")
    for more, words in (
        ([], "coverage"),
        (["--network"], "weights"),
        (["--cell", "0.15,0.15"], "weights"),
    ):
        assert flappy("draw", run, "--output", "a.svg", *more).status == 0
        assert words in Path("a.svg").read_text()


def test_novelty_reaches_a_target_though_its_winner_has_a_poor_score(flappy):
    job = ["game=maze", "game.target=[0.35,0.6]", "algo=novelty", "gif_seconds=0"]
    out = flappy("train", *job, "hydra.run.dir=run").out
    assert "Solved" in out and "100% won" in out
    assert (
        api.archive("run").fitness.max()
        > json.loads(flappy("evaluate", "run", "--json").out)["mean"]
    )


def test_the_test_shows_an_archive_that_luck_has_filled_and_compare_has_both(flappy):
    def play(network):
        return np.random.rand(), {"kind": np.random.rand()}

    settings = {
        "archive": {"measures": ["kind"], "cells": [50], "ranges": [[0, 1]]},
        "generations": 30,
    }
    for algo in ("map_elites", "ga"):
        job = api.configure(game=api.Function(play, 1, 1), algo=algo, population_size=4, **settings)
        api.train(job, run=f"runs/{algo}")
    found = figures("runs/map_elites")
    assert found["coverage"] > 0.3 and found["test_coverage"] == 1 / 50
    rows = api.compare("runs", episodes=2).rows
    assert {(row.coverage, row.test_qd_score) for row in rows} == {
        (found["coverage"], found["test_qd_score"])
    }
    assert "coverage" in api.curves("runs", y="coverage").axes[0].get_ylabel()


def test_an_environments_info_gives_measures(flappy):
    class Drift(gymnasium.Env):
        observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))

        def reset(self, seed=None, options=None):
            self.x = self.steps = 0
            return np.ones(1, np.float32), {}

        def step(self, action):
            self.x, self.steps = self.x + float(action[0]), self.steps + 1
            done = self.steps == 4
            return np.ones(1, np.float32), self.x, done, False, {"end": self.x} if done else {}

    job = {
        "game": Drift,
        "algo": "map_elites",
        "generations": 12,
        "max_steps": 9,
        "test_episodes": 2,
    }
    api.train(api.configure(**job, archive={"measures": ["end"], "cells": [8]}), run="run")
    elites = api.archive("run")
    assert elites.coverage == 1 and elites.measures.max() > 2
    with pytest.raises(api.BadInput, match="`info` has no number edn; it has end"):
        api.train(api.configure(**job, archive={"measures": ["edn"]}))


def test_a_measure_that_turns_nan_stops_the_run_and_loses_nothing(flappy):
    limit = torch.tensor(torch.inf)

    @api.register("leaky")
    class Leaky(type(api.configure(game="maze").game)):
        def outcome(self, state):
            found = super().outcome(state)
            found.counters["y"] = found.counters["y"].masked_fill(state.steps > limit, torch.nan)
            return found

    def spoil(report):
        limit.fill_(0 if report.generation == 3 else torch.inf)

    job = api.configure(game="maze", population_size=20, generations=9, **{"game.kind": "leaky"})
    with pytest.raises(api.BadInput, match="the measure y is NaN"):
        api.train(job, run="run", listener=spoil)
    assert api.archive("run").coverage == api.history("run")["coverage"][2]


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ("game=maze archive.measures=[x,z]", "has z, but the game keeps only score, steps, x, y"),
        ("game=maze archive.ranges=[[0,1],[1,1]]", "archive.ranges is empty for y"),
        ("game=maze archive.ranges=[[0,1]]", "for each of 2 measures"),
        ("game=maze archive.cells=[1000000,1000000]", "GB of memory"),
        ("game=maze archive.cells=[0,3]", "archive.cells"),
        ("game=snake algo=novelty", "algo=novelty needs archive.measures"),
        ("game=volley archive.measures=[points]", "needs against="),
        ("archive.cells=[5]", "archive.measures is empty"),
    ],
)
def test_bad_settings_get_one_line_and_no_folder(flappy, job, words):
    flappy("train", *job.split()).refused(words)
    assert not Path("outputs").exists()


def test_a_measure_outside_its_range_is_reported_once(flappy):
    result = flappy(
        "train", *MAZE, "generations=3", "archive.ranges=[[0.1,0.2],null]", "hydra.run.dir=run"
    )
    assert result.err.count("outside its range of 0.1 to 0.2") == 1
    assert api.history("run")["outside"].min() > 0.05


def test_an_arena_gives_the_whole_outcome():
    arena = api.Arena(api.configure(game="maze", model={"hidden": []}))
    outcome = arena.play([[0] * 10 + [1, 1], [0] * 12])
    assert outcome.counters["y"][:, 0].tolist() == pytest.approx([0.45, 0.15])
    assert outcome.score[:, 0].tolist() == pytest.approx([-0.3125, 0], rel=1e-4)


def test_only_like_archives_are_ranked_and_a_voronoi_map_shows_whole_cells(flappy, train):
    (
        train("runs/grid", *MAZE, "archive.cells=[3,3]"),
        train("runs/voronoi", *MAZE, "archive.cells=9"),
    )
    (
        train("runs/other", *MAZE, "archive.cells=[2,2]"),
        train("runs/ga", *MAZE, "archive.cells=[3,3]", "algo=ga"),
    )
    unlike, like = (
        flappy("compare", "runs/grid", f"runs/{n}", "--group", "--episodes", 2).out
        for n in ("other", "ga")
    )
    assert "can't be compared" in unlike and "in test QD score" not in unlike
    assert "can't be compared" not in like and "in test QD score" in like
    elites = api.archive("runs/voronoi")
    assert (elites.flat_map() >= 0).mean() == pytest.approx(elites.coverage, abs=0.15)


@pytest.mark.parametrize("job", ["game=volley algo=es", "game=maze algo=es algo.novelty=5"])
def test_a_fitness_that_cant_grow_is_never_taken_for_a_stall(job):
    settings = config(
        *job.split(), "max_steps=2", "population_size=4", "generations=35", "engine=tensor"
    )
    assert list(Trainer(settings).generations())[-1].snapshot.strategy["attempt"]["number"] == 0
