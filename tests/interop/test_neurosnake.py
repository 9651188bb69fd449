"""Brains and recordings, both ways."""

import json
import re
import shutil
from pathlib import Path

import pytest
import torch
from conftest import DATA, config, load

BRAIN, GAME = DATA / "neurosnake/best_brain.pt", DATA / "neurosnake/best_game.json"
CONTENT = json.loads(GAME.read_text())
ENDING = "score 90 after 2,243 steps, ran into itself"
SHORT = ["max_steps=1000000000", "test_episodes=5", "population_size=12", "episodes=2"]


def test_a_brain_works_wherever_a_run_does(flappy):
    mean = json.loads(flappy("evaluate", BRAIN, "--episodes", 1, "--json").out)["mean"]
    assert f"score {mean:g} after" in flappy("replay", BRAIN.parent).out
    for recipe in ([], ["experiment=neurosnake"]):
        job = [f"init_from={BRAIN}", *recipe, *SHORT, "generations=1", "gif_seconds=0"]
        assert flappy("train", *job, f"hydra.run.dir=run{len(recipe)}").status == 0
        assert load(f"run{len(recipe)}/champion.pt")["validation"]["score"] > 45
    flappy("train", f"resume={BRAIN}").refused("init_from")
    flappy("train", f"init_from={BRAIN}", "game=flappy").refused("plays snake")
    flappy("replay", BRAIN, "--flock").refused("last.pt")


def test_a_brain_of_another_shape_is_refused(flappy):
    torch.save(load(BRAIN) | {"fc1.weight": torch.zeros(16, 9)}, "old.pt")
    flappy("evaluate", "old.pt").refused("old.pt", "fc1.weight", "[16, 12]")


def test_the_recipe_is_neurosnakes():
    settings = config("experiment=neurosnake")
    assert (settings.network.architecture(None), settings.model.activation) == ("12-16-3", "relu")
    assert (settings.population_size, settings.episodes, settings.generations) == (100, 20, 100)
    assert (settings.algo.name, settings.fitness) == ("rank", "neurosnake")


@pytest.mark.parametrize(
    "saved",
    [
        GAME.read_bytes(),
        b"\xef\xbb\xbf" + GAME.read_bytes().replace(b"\n", b"\r\n"),
        json.dumps(CONTENT, indent="\t", sort_keys=True).encode(),
        json.dumps(CONTENT | {"format": 7, "note": "mine", "game": [1]}).encode(),
        json.dumps(CONTENT | {"actions": [a.lower() for a in CONTENT["actions"]]}).encode(),
    ],
    ids=["as written", "BOM and CRLF", "tabs", "extra keys", "lower case"],
)
def test_a_game_replays_however_it_was_saved(flappy, saved):
    Path("game.json").write_bytes(saved)
    assert ENDING in flappy("replay", "game.json").out


def changed(key, index, value):
    return {key: [*CONTENT[key][:index], value, *CONTENT[key][index + 1 :]]}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"actions": CONTENT["actions"][:100]}, "cut short"),
        ({"actions": CONTENT["actions"][:-1], "total_steps": 2242}, "cut short"),
        ({"actions": [], "total_steps": 0}, "cut short"),
        ({"food_positions": CONTENT["food_positions"][:50]}, "food_positions is cut short"),
        ({"actions": CONTENT["actions"] + ["N"], "total_steps": 2244}, "itself at step 2,243"),
        (changed("actions", 7, "U"), "unknown action 'U' at step 8"),
        (changed("actions", 7, "LR"), "unknown action"),
        (changed("actions", 7, 2), "actions"),
        (changed("food_positions", 0, [10, 10]), "inside the snake at step 0"),
        (changed("food_positions", 9, CONTENT["food_positions"][8]), "food 10"),
        (changed("food_positions", 3, [20, 3]), "off the board"),
        (changed("food_positions", 3, [1]), "food_positions"),
        ({"final_score": 91}, "final_score is 91, but its actions score 90"),
        ({"final_score": None}, "final_score"),
        ({"initial_position": [-1, 0]}, "initial_position"),
        ({"initial_direction": [1, 1]}, "initial_direction"),
    ],
)
def test_a_bad_game_gets_one_line(flappy, change, cause):
    Path("bad.json").write_text(json.dumps(CONTENT | change))
    flappy("replay", "bad.json").refused("bad.json", cause)


def test_a_file_that_is_cut_short_gets_one_line(flappy):
    Path("cut.json").write_bytes(GAME.read_bytes()[:5000])
    flappy("replay", "cut.json").refused("cut short")
    Path("cut.json").write_text(json.dumps({k: CONTENT[k] for k in list(CONTENT)[:3]}))
    flappy("replay", "cut.json").refused("food_positions is missing")


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--max-steps", 50],
        ["--set", "game.board_size=7", "--set", "game.hunger_limit=9"],
        ["--set", "game.board_size=2", "--set", "game.start=[0,0]", "--set", "game.heading=[0,1]"],
    ],
)
def test_our_recording_is_in_its_format_and_replays_alone(flappy, options):
    shutil.copy(BRAIN, "brain.pt")
    assert flappy("replay", "brain.pt", *options, "--record", "game.json").status == 0
    live = flappy("replay", "brain.pt", *options, "--last", 3).out
    Path("brain.pt").unlink()
    replayed = flappy("replay", "game.json", "--last", 3).out
    assert replayed.endswith(live.replace("seed 0", "scripted course"))
    content = json.loads(Path("game.json").read_text())
    assert list(content) == list(CONTENT) + ["flappy"] * bool(options)
    assert len(content["food_positions"]) == content["final_score"] + 1


def test_the_real_neurosnake_plays_what_we_export(flappy, train):
    neurosnake = pytest.importorskip("neurosnake")
    train("run", "experiment=neurosnake", f"init_from={BRAIN}", *SHORT, "generations=2")
    out = flappy("export", "run", "--to", "neurosnake", "--output", "for it").out
    brain = neurosnake.SnakeBrain(20)
    brain.load_state_dict(torch.load("for it/best_brain.pt", weights_only=True))
    record = neurosnake.load_game_record("for it/best_game.json")

    game = neurosnake.SnakeGame()
    game.reset(record.initial_position, record.initial_direction)
    for action in record.actions:
        game.food_position = record.food_positions[game.score]
        seen = game.get_occupancy_map(), game.current_direction, game.snake_positions
        assert not game.game_over and brain.get_action(*seen) == action
        game.step(action)
    assert game.game_over and game.score == record.final_score > 45
    assert re.search(r"score (\d+)", out)[1] == str(game.score)
    flappy("export", "run", "--to", "neurosnake", "--output", "for it").refused("exists")


@pytest.mark.parametrize(
    ("job", "why"),
    [
        ([], "only Snake"),
        (["game=snake"], "game.observation=lanes"),
        (["experiment=neurosnake", "model.hidden=[8]"], "model.hidden=[8]"),
        (["experiment=neurosnake", "model.activation=tanh"], "model.activation=tanh"),
    ],
)
def test_export_explains_any_other_champion(flappy, train, job, why):
    train("run", *job, "generations=1")
    flappy("export", "run", "--to", "neurosnake", "--output", "out").refused(why)
    assert not Path("out").exists()
