import itertools
import json
import os
from pathlib import Path

import pytest
import torch
import yaml
from conftest import config

import flappy as api
from flappy.config.schema import Config
from flappy.config.yaml_files import GROUPS, options
from flappy.errors import BadInput
from flappy.parsing.plain import changed, dump, flatten
from flappy.training.loop import Trainer

CHOICES = [
    f"{g}={name}" for g in GROUPS for name in options(g) if name not in ("gym", "function", "own")
]
ARCADE = ["flappy", "flappy_pixel", "flappy_trees", "snake", "trex"]


@pytest.mark.parametrize("choice", [choice for choice in CHOICES if "imitation" not in choice])
def test_every_config_builds_and_trains(choice, train):
    is_diverse = choice.startswith(("algo=map_elites", "algo=cma_mae", "algo=novelty"))
    job = [choice, "archive.measures=[flaps]"] if is_diverse else [choice]
    settings = config(*job)
    assert Config.parse(dump(settings)) == settings
    summary = json.loads((train("run", *job, "generations=2") / "summary.json").read_text())
    assert summary["generations"] == 2 and summary["game"] == settings.game.name


PAIRS = [*itertools.product(ARCADE, ["dense", "conv"]), ("mountain_car", "dense")]


@pytest.mark.parametrize(("game", "model"), PAIRS)
def test_every_game_model_and_algo_trains(game, model):
    """Each pair gets a third of the algorithms, in turn, so each of those meets both models."""
    size = {"population_size": 5, "episodes": 1, "max_steps": 3, "validation_episodes": 2}
    size["engine"] = "tensor"  # the test above compiles each
    algos = options("algo").keys() - {"neat", "novelty", "own"}  # which have tests of their own
    algos = sorted(name for name in algos if "_" not in name)  # the rest are settings
    for algo in algos[PAIRS.index((game, model)) % 3 :: 3]:
        job = {"game": game, "model": model, "algo": algo, "generations": 2, "target_score": None}
        settings = api.configure(**job, **size, training_steps=None)
        assert len(list(Trainer(settings).generations())) == 2


def test_terminal_conv_is_the_terminal_recipe_with_the_conv_network():
    dense, conv = config("experiment=terminal_dense"), config("experiment=terminal_conv")
    assert conv.network.size == 2017 and conv.model.init == dense.model.init
    assert (conv.algo, conv.episodes, conv.fitness) == (dense.algo, 3, "score")


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("populaton_size=3", "did you mean population_size"),
        ("+typo=3", "typo"),
        ("++game.typo=3", "game.typo"),
        ("model.filters=[3]", "model.filters"),
        ("+model._target_=os.system", "model._target_"),
        ("game=pong", "flappy_pixel"),
        ("game=../config", "game"),
        ("experiment=nope", "experiment"),
        ("fitness=nope", "fitness"),
        ("population_size=0", "population_size"),
        ("population_size=1", "population_size"),
        ("population_size=2.5", "population_size"),
        ("population_size=true", "population_size"),
        ("population_size=1e12", "population_size"),
        ("population_size=10000000 episodes=1000", "episodes"),
        ("population_size=9000000 model=conv model.filters=400", "GB"),
        ("generations=-1", "generations"),
        ("generations=null", "generations"),
        ("episodes=0", "episodes"),
        ("max_steps=1e30", "max_steps"),
        ("max_seconds=0", "max_seconds"),
        ("seed=-1", "seed"),
        ("seed=1,2", "--multirun"),
        ("seed=${nope}", "seed"),
        ("seed=???", "seed"),
        ("seed=[", "seed"),
        ("seed", "key=value"),
        ("~seed=3", "key=value"),
        ("threads=0", "threads"),
        ("device=tpu", "device"),
        ("engine=fast", "engine"),
        ("model.hidden=[0]", "model.hidden"),
        ("model.hidden=[4000,4000]", "model.hidden"),
        ("model.activation=gelu", "model.activation"),
        ("model=conv game.observation=features", "game.observation"),
        ("model=conv model.kernel_size=16", "model.kernel_size"),
        ("algo.elite_share=1.5", "algo.elite_share"),
        ("algo.mutation.sigma_min=20", "sigma_min"),
        ("game.gap=16", "game.gap"),
        ("game=flappy_pixel game.gap=20", "game.gap"),
        ("game.flap_speed=2", "game.flap_speed"),
        ("game.gravity=1/0", "game.gravity"),
        ("game.gravity=0.123456789", "game.gravity"),
        ("game.start_y=99", "game.start_y"),
        ("game.gap_top_max=40", "game.gap_top_max"),
        ("game.pipe_spacing=2", "game.pipe_spacing"),
        ("game=flappy_pixel game.pipe_spacing=74", "game.pipe_spacing"),
        ("game.bird_back=-900 game.bird_front=-899 game.scores_when=cleared", "game.bird_front"),
        ("game=snake fitness=distance", "fitness=distance"),
        ("fitness=neurosnake", "fitness=neurosnake"),
        ("game=pendulum until_proved=true", "no way to die"),
        ("game=snake game.board_size=1", "game.board_size"),
        ("game=snake game.start=[3,20]", "game.start"),
        ("game=snake game.heading=[1,1]", "game.heading"),
        ("game=snake model=conv game.board_size=60 game.past_frames=99", "game.past_frames"),
        ("game=trex model=conv game.observation=frame", "game.observation=view"),
        ("game=trex game.start_speed=14", "game.top_speed"),
        ("until_proved=true drills.kept=0", "drills.kept"),
        ("game.pipe_speed=9", "game.pipe_speed"),
        ("hydra.job.chdir=true", "hydra.job.chdir"),
        ("--nope", "--nope"),
        ("-m seed=range(0,100000000000)", "jobs"),
        ("-m population_size=8,0", "population_size"),
        (
            "-m model=recurrent,dense until_proved=true",
            "until_proved",
        ),
        ("resume=nowhere", "nowhere"),
        ("init_from=nowhere", "nowhere"),
    ],
)
def test_bad_input_is_refused_before_any_work(flappy, arguments, named):
    flappy("train", *arguments.split()).refused(named)
    assert os.listdir() == []


@pytest.mark.parametrize("choice", ["algo=es", "model=conv", "game=snake", "game=trex"])
def test_no_number_may_be_nan_or_absurd(choice):
    data = dump(config(choice))
    keys = [key for key, value in flatten(data).items() if type(value) in (int, float)]
    assert len(keys) > 25
    for key in keys:
        for value in (float("nan"), float("inf"), 1e200, -(10**400), "many", [[]]):
            with pytest.raises(BadInput, match=key):
                Config.parse(changed(data, {key: value}))


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_cuda_with_no_gpu_is_refused(flappy):
    flappy("train", "device=cuda").refused("device=cuda", "GPU")
    assert os.listdir() == []


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("algo", ["ga", "truncation", "winners", "rank", "halving", "es"])
def test_tiny_populations_run(train, algo, size):
    run = train("run", f"algo={algo}", f"population_size={size}")
    assert len((run / "history.csv").read_text().splitlines()) == 5


def test_users_can_keep_their_own_config_files(flappy):
    Path("mine/game").mkdir(parents=True)
    Path("mine/game/roomy.yaml").write_text("defaults: [flappy]\nname: roomy\ngap: 8\n")
    result = flappy("train", "--config-dir", "mine", "game=roomy", "--cfg", "job")
    assert yaml.safe_load(result.out)["game"]["gap"] == 8
    Path("mine/game/roomy.yaml").write_text("gap: [8\n")
    flappy("train", "--config-dir", "mine", "game=roomy").refused("roomy.yaml")
