"""Games of two players, from training to each command."""

import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import config, ending, load, logged
from own_games import write_game
from torch import nn
from two_player_games import NIM

import flappy as api
from flappy.training.loop import Trainer, stored_flock
from flappy.training.objectives.self_play import Hall

VOLLEY = ["game=volley", "max_steps=200"]


@pytest.fixture
def nim(flappy):
    return write_game("nim", NIM)


def perfect_nim():
    module = nn.Sequential(nn.Linear(14, 3, bias=False))
    module[0].weight.data = (torch.arange(1, 15) % 4 == torch.arange(1, 4)[:, None]).float()
    return module


def test_self_play_finds_the_perfect_strategy_with_default_settings(flappy, nim):
    assert flappy("train", *nim, "hydra.run.dir=run").status == 0
    champion, job = api.load_champion("run")
    piles = torch.tensor([3, 5, 6, 7, 9, 10, 11, 13, 14])
    assert torch.equal(champion(torch.eye(14))[piles - 1].argmax(1) + 1, piles % 4)

    # Between perfect players, the first wins unless the pile is a multiple of 4.
    first_wins = job.game.reset(api.Courses.test(200), 1).left[0] % 4 > 0
    won = (first_wins == (torch.arange(200) % 2 == 0)).double().mean()
    assert api.evaluate(champion, job, 200, against=perfect_nim())["won"] == pytest.approx(won)

    rating = api.history("run")["rating"]
    assert rating[0] == 0 and rating[-1] > 50
    assert logged("run", "lead/rating")[-1] == (500, pytest.approx(rating[-1]))
    tested = json.loads(flappy("evaluate", "run", "--json").out)
    assert tested == json.loads(Path("run/summary.json").read_text())["test"]


def test_luck_alone_does_not_lift_the_rating(flappy):
    coin = NIM.replace("(left == 0) * torch.where(first, 1, -1)", "state.courses.draw("
                       "state.course, 99 * left + action.sum(-1) + 1, 2) * 2 - 1")  # fmt: skip
    write_game("nim", coin)
    trainer = Trainer(api.configure("mine", game="nim", population_size=64, episodes=2,
                                    generations=300, **{"validation.first": 16}))  # fmt: skip
    reports = list(trainer.generations())
    assert sum(r.new_champion for r in reports) > 5 and abs(reports[-1].measures["rating"]) < 150


def test_the_hall_keeps_its_size_and_spans_the_run():
    hall = Hall(torch.zeros(0, 1), (), ())
    for generation in range(1, 1001):
        hall = hall.joined_by(torch.tensor([float(generation)]), generation, -generation, size=8)
    assert hall.genomes[:, 0].tolist() == [*hall.generations] == [-r for r in hall.ratings]
    assert len(hall.ratings) == 8 and np.diff([0, *hall.generations]).max() < 260


@pytest.mark.parametrize(
    "job", [["algo=ga"], ["algo=neat"], ["algo=cma", "model=recurrent"]], ids=" ".join
)
def test_a_resume_and_two_threads_give_the_same_history(flappy, train, nim, job):
    whole = train("whole", *nim, *job, "generations=14", "threads=1")
    train("parts", *nim, *job, "generations=6", "threads=2")
    assert flappy("train", "resume=parts", "generations=14").status == 0
    assert ending(whole) == ending(Path("parts"))
    assert len(load(whole / "last.pt")["objective"]["hall"]) > 1


def test_a_fixed_opponent_is_saved_with_the_run(flappy, train, nim):
    train("rival", *nim, "algo=neat")
    whole = train("whole", *nim, "against=rival", "generations=8")
    train("parts", *nim, "against=rival")
    named = flappy("evaluate", "whole", "--against", "rival", "--json").out
    champion, job = api.load_champion("whole")
    assert json.loads(named) == api.evaluate(champion, job, against=api.load_champion("rival")[0])

    shutil.rmtree("rival")
    assert flappy("train", "resume=parts", "generations=8").status == 0
    assert ending(whole) == ending(Path("parts"))
    assert flappy("evaluate", "whole", "--json").out == named
    assert json.loads(named) == json.loads((whole / "summary.json").read_text())["test"]
    flappy("train", "resume=parts", "against=whole").refused("against can't be changed")


@pytest.mark.parametrize("game", ["nim", "volley"])
def test_a_replay_and_its_recording_end_as_the_evaluation_of_that_course(flappy, train, nim, game):
    job = nim if game == "nim" else VOLLEY
    train("a", *job), train("b", *job, "seed=1")
    for seed, side in enumerate(["first", "second"] if game == "nim" else ["right", "left"]):
        match = ["a", "--against", "b", "--seed", seed]
        lead = json.loads(flappy("evaluate", *match, "--episodes", 1, "--json").out)["min"]
        said = flappy("replay", *match, "--record", "game.json").out.splitlines()[-1]
        assert f"playing {side} against b: lead {lead} after" in said
        assert flappy("replay", "game.json").out.endswith(f"{said.split(':')[1]}\n")


def test_compare_plays_a_round_robin(flappy, train, nim):
    train("runs/weak", *nim, "generations=1", "population_size=2")
    train("runs/middle", *nim, "model=recurrent")
    train("runs/strong", *nim, "generations=60", "population_size=200", "episodes=16")
    (table,) = json.loads(flappy("compare", "runs", "--json").out)["tables"]
    rows, leads = table["rows"], np.array(table["leads"])
    assert [row["name"] for row in rows][::2] == ["runs/strong", "runs/weak"]
    assert (
        rows[0]["rating"] - rows[0]["rating_interval"]
        > rows[2]["rating"] + rows[2]["rating_interval"]
    )
    assert np.array_equal(leads, -leads.T) and leads.sum(1) / 2 == pytest.approx(
        [r["score"] for r in rows]
    )
    direct = flappy(
        "evaluate", "runs/strong", "--against", "runs/weak", "--episodes", 1000, "--json"
    )
    assert json.loads(direct.out)["mean"] == leads[0, 2]
    assert "waits" in flappy("replay", "runs/weak", "--seed", 1, "--last", 9).out
    assert "against a random player" in flappy("compare", "runs/weak").out
    assert "rating" in api.curves("runs").axes[0].get_ylabel()


def test_bad_input_gets_one_line(flappy, train, nim):
    train("bird"), train("nim", *nim), train("volley", *VOLLEY)
    for command in (
        "evaluate volley --against",
        "replay volley --against",
        "train game=volley against=",
    ):
        for other, game in (("bird", "flappy"), ("nim", "nim")):
            words = f"{command} {other}".replace("= ", "=").split()
            flappy(*words).refused(f"plays {game}, not volley")
    flappy("evaluate", "bird", "--against", "bird").refused("two players, and flappy has one")
    flappy("play", "volley", "--against", "nim").refused("plays nim, not volley")
    flappy("prove", "volley").refused("a game of two")
    flappy("train", *VOLLEY, "target_score=1").refused("target_score has no effect")
    flappy("train", *VOLLEY, "against=random", "self_play.hall_size=4").refused("has no effect")
    for count in (0, 3, "'2'"):
        three = write_game("nim", NIM.replace("players = 2", f"players = {count}"))
        flappy("train", *three).refused(f"players = {count}; a game has 1 or 2")
    with pytest.raises(api.BadInput, match="must return logits"):
        api.evaluate(*api.load_champion("volley"), against=nn.Linear(12, 2))


def test_an_arena_sets_its_genomes_against_each_other():
    arena = api.Arena(config("game=volley"))
    genomes = torch.randn(16, arena.size, generator=torch.Generator().manual_seed(0))
    assert len(arena.fitness(genomes).unique()) > 4


def test_volleys_champion_ignores_its_opponent_and_another_network_need_not(flappy, train):
    champion, job = api.load_champion(train("run", *VOLLEY))
    assert champion[0].weight[:, :8].all() and not champion[0].weight[:, 8:].any()
    assert not stored_flock(Path("run")).genomes[:, 8:12].any()
    watcher = copy.deepcopy(champion)
    watcher[0].weight.data[:, 8:] = 1
    assert api.evaluate(watcher, job, 50) != api.evaluate(champion, job, 50)
