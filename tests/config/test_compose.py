import functools
import json
import random
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from own_games import WALK, write_game

import flappy as api
from flappy.config.compose import compose
from flappy.config.yaml_files import options
from flappy.parsing.plain import dump

VALUES = {
    "game": [*options("game"), "pong", "walk"],
    "model": ["dense", "conv"],
    "algo": list(options("algo")),
    "generations": [7, 1e3, 0, "many", None],
    "max_seconds": [2.5, 1e3, None],
    "target_score": [0, -3.5, "auto", None, True],
    "fitness": ["score", "distance"],
    "game.gap": [5, 5.5, "11/2"],
    "game.name": ["snake", "mine"],
    "model.hidden": [[], [4, 3], 6],
    "drills.kept": [0, 9],
    "algo.sigma": [0.1],
    "name": ["a b", "seed ${seed}", "${nope}"],
    "seed": [3, "${generations}"],
    "watch_every": [2],
    "typo": [1],
    "hydra.job.chdir": [True],
    "hydra.sweep.dir": ["somewhere"],
}
HEADERS = ["# @package _global_\n", "\ufeff# @package _global_\n", "---\n# @package _global_\n", ""]
DEFAULTS = ["", "defaults: [immortal]\n", "defaults: [_self_, immortal]\n", "defaults: [gone]\n"]


def some(rng, keys, most):
    return {key: rng.choice(VALUES[key]) for key in rng.sample(keys, rng.randint(0, most))}


def nested(settings):
    tree = {}
    for key, value in settings.items():
        *sections, leaf = key.split(".")
        functools.reduce(lambda node, name: node.setdefault(name, {}), sections, tree)[leaf] = value
    return tree


def both(flappy, **settings):
    """The config that both give, or their refusal."""
    words = [f"{k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in settings.items()]
    result = flappy("train", "--config-dir", "mine", *words, "--cfg", "job")
    try:
        config = dump(api.configure("mine", **settings))
    except api.BadInput as refusal:
        assert result.err == f"error: {refusal}\n"
        return str(refusal)
    assert yaml.safe_load(result.out) == config, result.err
    return config


def experiment(text, name="mine.yaml", encoding="utf-8"):
    Path("mine/experiment").mkdir(parents=True, exist_ok=True)
    Path("mine/experiment", name).write_bytes(text.encode(encoding))


def test_random_settings_and_files_give_one_config_or_one_refusal(flappy, train):
    write_game("walk", WALK)
    train("source", "game.gap=5")
    rng, kinds = random.Random(0), []
    for _ in range(30):
        settings = some(rng, list(VALUES), 3)
        if rng.random() < 0.5:
            content = yaml.safe_dump(nested(some(rng, list(VALUES)[3:], 2))).replace("{}", "")
            text = rng.choice(HEADERS) + rng.choice(DEFAULTS) + content
            experiment(text.replace("\n", rng.choice(["\n", "\r\n"])))
            settings["experiment"] = "mine"
        settings |= rng.choice([{}, {}, {}, {"init_from": "source"}, {"resume": "source"}])
        kinds.append(type(both(flappy, **settings)))
    assert min(kinds.count(dict), kinds.count(str)) >= 9


@pytest.mark.parametrize(
    ("text", "name", "key", "value"),
    [
        ("# @package _global_\nmax_seconds: 1e3", "mine.yaml", "max_seconds", 1000),
        ("defaults: [_self_, immortal]\ngenerations: 7", "mine.yaml", "generations", 5000),
        ("defaults: [immortal]\ngenerations: 7", "mine.yaml", "generations", 7),
        ("\ufeff# @package _global_\r\ngenerations: 7\r\n", "mine.yaml", "generations", 7),
        ("---\n# @package _global_\ngenerations: 7", "mine.yaml", "generations", 7),
        ("# My first experiment\ngenerations: 7", "mine.yaml", "generations", 7),
        ("generations: 7", "mine.yml", "generations", 7),
        ("generations: 7", "2024 übung.yaml", "generations", 7),
        ("", "mine.yaml", "generations", 500),
    ],
)
def test_a_file_works_however_it_was_saved(flappy, text, name, key, value):
    experiment(text, name)
    assert both(flappy, experiment=Path(name).stem)[key] == value


@pytest.mark.parametrize(
    ("text", "encoding", "said"),
    [
        ("# Größe\ngenerations: 7", "latin-1", "UTF-8"),
        ("generations: 7", "utf-16", "UTF-8"),
        ("generations: [7", "utf-8", "line 1"),
        ("- 7", "utf-8", "generations: 7"),
        ("game: snake", "utf-8", "override /game: snake"),
        ("game.gap: 5", "utf-8", "game: {gap: ...}"),
        ("hydra: {sweeper: {direction: minimize}}", "utf-8", "maximize"),
        ("defaults: [{override /hydra/job_logging: none}]", "utf-8", "job_logging"),
    ],
)
def test_a_file_that_cannot_work_is_named_with_the_fix(flappy, text, encoding, said):
    experiment(text, encoding=encoding)
    refusal = both(flappy, experiment="mine")
    assert "mine/experiment/mine.yaml" in refusal and said in refusal


@pytest.mark.parametrize("label", ["algo.name=es", "game.name=snake", "algo.name=cma"])
def test_a_label_cannot_pass_for_a_choice(flappy, label):
    key, value = label.split("=")
    experiment(yaml.safe_dump(nested({key: value})))
    for settings in ({key: value}, {"experiment": "mine"}):
        assert label.replace(".name", "") in both(flappy, **settings)
    assert both(flappy, **{"game.name": "narrow", "game.gap": 5})["game"]["name"] == "narrow"


def test_a_game_name_is_no_config_folder(flappy):
    with pytest.raises(api.BadInput, match="snake: no such folder"):
        api.configure("snake")


def test_any_kind_of_number_is_a_number():
    game = {"gravity": np.float32(0.4), "gap": Fraction(11, 2), "pipe_speed": Fraction(4, 3)}
    model = {"hidden": np.array([4, 3])}
    assert api.configure(
        game=game,
        model=model,
        seed=np.int64(3),
        episodes=torch.tensor(2),
        hard_share=Fraction(1, 3),
    ) == api.configure(
        game={"gap": 5.5, "pipe_speed": "4/3"},
        model={"hidden": [4, 3]},
        seed=3,
        episodes=2,
        hard_share=1 / 3,
    )


def test_a_sweep_takes_a_setting_that_acts_in_any_of_its_jobs(flappy):
    assert flappy("train", "-m", "game=flappy,snake", "drills.kept=9", "--cfg", "job").status == 0
    flappy("train", "-m", "game=trex,snake", "drills.kept=9").refused("drills.kept")


def test_a_users_algo_file_cannot_take_the_name_of_another_kind(flappy):
    Path("mine/algo").mkdir(parents=True)
    Path("mine/algo/x.yaml").write_text("defaults: [ga]\nname: es\n")
    assert "algo=es" in both(flappy, algo="x")
    Path("mine/algo/x.yaml").write_text("defaults: [es]\nsigma: 2\n")
    assert both(flappy, algo="x")["algo"]["sigma"] == 2


def test_a_warm_start_keeps_its_rules_unless_the_experiment_names_a_game(flappy, train):
    train("bird", "game=flappy_pixel", "game.gap=140")
    train("snake", "game=snake", "game.board_size=5", "game.name=small")
    experiment("generations: 7\ngame: {gravity: 0.25}")
    game = both(flappy, init_from="bird", experiment="mine")["game"]
    assert (game["name"], game["gap"], game["gravity"]) == ("flappy_pixel", 140, 0.25)
    assert both(flappy, init_from="bird", experiment="immortal")["game"]["gap"] == 130
    assert both(flappy, init_from="snake")["fitness"] == "safe_food"


def test_naming_the_game_again_on_resume_keeps_the_runs_own_settings(flappy, train):
    train("run", "game=trex")
    Path("mine").mkdir()
    assert both(flappy, resume="run", game="trex") == both(flappy, resume="run")


def test_each_games_defaults_leave_the_algorithm_open():
    algo, own = "ga", compose({}).data["algo"]
    for game in options("game"):
        for model in ("dense", "conv"):
            section = compose({"game": game, "model": model, "algo": algo}).data["algo"]
            assert section | {"patience": 0} == own | {"patience": 0}, (game, model)


@pytest.mark.parametrize(
    ("job", "notes"),
    [
        ("game=trex model=conv", ["model/conv.yaml, pairing/trex_conv.yaml", "max_steps=18000"]),
        ("algo=neat game=pendulum", ["model=graph: NEAT", "normalise=true", "fitness=score"]),
        ("game=gym game.id=CartPole-v1 model.hidden=[99,99]", ["algo=pgpe_fine: the network"]),
    ],
)
def test_cfg_job_says_what_was_decided_and_why(flappy, job, notes):
    printed = flappy("train", *job.split(), "--cfg", "job").out
    comments = "".join(line for line in printed.splitlines() if line.startswith("#"))
    assert [note for note in notes if note not in comments] == []
    assert yaml.safe_load(printed)["game"]["kind"]
