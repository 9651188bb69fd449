"""Each key, on each game and objective, changes what a run does or is refused by name."""

import functools
from pathlib import Path

import pytest
import torch
from conftest import ROOT, SMALL
from own_games import WALK, write_game

import flappy as api
from flappy.compiler import compiled_game
from flappy.engines.fused import FusedEngine
from flappy.engines.tensor import TensorEngine
from flappy.games import view
from flappy.parsing.plain import dump, flatten
from flappy.training.loop import Trainer

SIZE = {"population_size": 40, "generations": 6, "test_episodes": 8, "target_score": None}
PLAY = SIZE | {"episodes": 4, "validation_episodes": 40}
JOBS = {
    "flappy": PLAY | {"max_steps": 70},
    "conv": PLAY | {"model": "conv", "algo": "winners", "max_steps": 70},
    "snake": PLAY | {"game": "snake", "game.board_size": 4, "max_steps": 40},
    "view": PLAY | {"model": "conv", "game.observation": "view", "max_steps": 70},
    "trex": PLAY | {"game": "trex", "max_steps": 500},
    "outside": PLAY
    | {"config_dir": ROOT / "examples/cartpole", "game": "cartpole", "max_steps": 22},
    "control": PLAY | {"game": "pendulum", "algo": "pgpe", "max_steps": 8, "engine": "tensor"},
    "neat": PLAY
    | {"algo": "neat", "max_steps": 40, "algo.mutation.add_node": 0.3, "engine": "tensor"}
    | {"algo.mutation.add_link": 0.3, "algo.survivor_share": 0.3}
    | {"algo.species.most": 2, "algo.species.stagnation": 1, "algo.species.protected": 1},
    "recurrent": PLAY | {"model": "recurrent", "max_steps": 40, "engine": "tensor"},
    "proof": PLAY
    | {"until_proved": True, "max_steps": 70, "drills.tries": 8, "population_size": 400},
    "self_play": PLAY
    | {"game": "volley", "max_steps": 150, "episodes": 8, "generations": 12}
    | {"model.hidden": (), "validation_episodes": 2000},
    "map_elites": SIZE | {"game": "maze", "max_steps": 20},
    "cma_mae": SIZE | {"game": "maze", "max_steps": 20, "algo": "cma_mae", "model.hidden": ()},
    "imitation": SIZE | {"game": "trex", "data": "bot.csv", "max_steps": 500},
}
# The values to try, until one of them has an effect.
VALUES = {
    "fitness": ["score", "steps", "distance"],
    "population_size": [9], "generations": [1], "restart_every": [2], "episodes": [3],
    "hard_share": [0.25, 0], "drills.kept": [1, 0], "drills.tries": [1], "test_episodes": [3],
    "validation_episodes": [5], "validation.candidates": [30, 1], "validation.first": [2],
    "validation.every": [3, 5], "max_steps": [20], "training_steps": [5],
    "short_steps": [5], "target_score": [-1, 95],
    "enough_steps": [1], "max_live_steps": [1], "normalise": [True, False], "algo.patience": [1],
    "algo.half_life": [1], "test_steps": [20_000], "validation_steps": [50_000],
    "algo.optimiser": ["clipup"], "algo.utility": ["standardised"], "algo.kept_share": [0.5],
    "game.max_torque": [1],
    "max_seconds": [0.001], "until_proved": [True, False], "proof_states": [1], "seed": [1],
    "device": ["cuda"],
    "init_from": ["nowhere"], "data": ["nothing.csv"],
    "watch_after": [2], "watch_every": [2], "watch_only_best": [True], "watch_seconds": [1],
    "model.kind": ["other"], "model.hidden": [[3]], "model.activation": ["sigmoid"],
    "model.filters": [[2]], "model.kernel_size": [2], "model.init.distribution": ["uniform"],
    "model.init.scale": [2], "model.init.zero_biases": [False, True],
    "algo.kind": ["other"], "algo.name": ["es"], "algo.elite_share": [0.3],
    "algo.min_elites": [30], "algo.survivor_share": [0.6], "algo.newcomer_share": [0.1],
    "algo.parent_rank": [0.3], "algo.redraw_below": [1e6], "algo.crossover.style": ["average"],
    "algo.crossover.best_pair": [0.4], "algo.crossover.elite_pair": [0.2],
    "algo.mutation.kind": ["other"], "algo.mutation.child_rate": [0.5],
    "algo.mutation.gene_rate": [0.7], "algo.mutation.sigma_min": [1],
    "algo.mutation.sigma_max": [1], "algo.sigma": [2], "algo.mean_rate": [0.1],
    "algo.sigma_rate": [0, 1],
    "game.kind": ["other"], "game.name": ["flappy_pixel"], "game.default_max_steps": [9],
    "game.observation": ["lookahead", "classic"], "game.frame_rows": [9],
    "game.frame_columns": [30], "game.width": [50], "game.height": [17], "game.origin": [0],
    "game.ceiling_kills": [True], "game.floor_margin": [3], "game.bird_x": [9],
    "game.start_y": [3], "game.gravity": [0.3], "game.flap_speed": [-1], "game.bird_top": [-1],
    "game.bird_bottom": [2], "game.bird_front": [3], "game.bird_back": [0],
    "game.touch_kills": [["top"]], "game.first_pipe_x": [20], "game.pipe_spacing": [12],
    "game.pipe_speed": [1], "game.pipe_width": [8], "game.gap": [8], "game.gap_top_min": [2],
    "game.gap_top_max": [9], "game.gap_top_step": [3], "game.scores_when": ["cleared"],
    "game.board_size": [5], "game.hunger_limit": [5], "game.start": [[0, 0]],
    "game.heading": [[0, 1]], "game.start_speed": [9], "game.top_speed": [6.9],
    "game.view_rows": [7], "game.view_columns": [3], "game.cell_height": [9],
    "game.cell_width": [9], "game.past_frames": [2], "game.steps_apart": [2], "model.stride": [2],
    "selection": ["gone"], "crossover": ["gone"], "mutation": ["gone"],
    "senses.hide": [["speed"]], "senses.ignore": [["speed"]], "senses.noise": [0.5],
    "model.cell": ["gru"], "model.recurrent": [True], "model.max_nodes": [0],
    "model.max_links": [0], "algo.elite_from": [1], "algo.crossover_rate": [0.2],
    "algo.interspecies_rate": [1], "algo.stay_disabled": [0], "algo.species.threshold": [1],
    "algo.species.most": [99], "algo.species.weight_coefficient": [9],
    "algo.species.stagnation": [99], "algo.species.protected": [99],
    "algo.mutation.add_node": [0.1], "algo.mutation.add_link": [1],
    "algo.mutation.replace_rate": [1], "algo.mutation.max_weight": [0.5],
    "model.activations": [["relu"]], "model.activate_outputs": [True], "model.start.hidden": [2],
    "model.start.direct": [False], "model.start.loops": [True], "model.start.share": [0.5],
    "model.start.one_input": [True], "model.start.weight_mean": [1], "model.start.bias_mean": [1],
    "model.start.bias_scale": [5], "algo.elites": [3], "algo.species.distance": ["per_gene"],
    "algo.species.record": ["mean"], "algo.species.least": [15], "algo.mutation.biases": [5],
    "algo.mutation.new_mean": [3], "algo.mutation.new_scale": [5], "algo.mutation.link_tries": [1],
    "algo.mutation.delete_node": [1], "algo.mutation.delete_link": [1],
    "algo.mutation.toggle_rate": [0.3], "algo.mutation.activation_rate": [1],
    "against": ["random"], "self_play.opponents": [1], "self_play.hall_share": [1],
    "self_play.hall_size": [2], "game.lives": [1],
    "archive.measures": [["steps"]], "archive.cells": [[3, 3]], "archive.floor": [-9],
    "archive.ranges": [[[0, 2], [0, 2]]], "archive.test_courses": [99], "algo.novelty": [3],
    "algo.sigma_min": [0.1], "algo.sigma_max": [2], "algo.sigma_line": [0], "algo.batch": [9],
    "algo.separable": [True], "algo.learning_rate": [1], "game.target": [[0.5, 0.5]],
    "game.force": [5], "game.pole_length": [2],
}  # fmt: skip
# These must leave the figures as they are. The last two tests are for them.
ELSEWHERE = {"gif_seconds", "watch", "game.step_seconds", "name", "engine", "threads"}
ONLY = {  # the keys that these jobs are there for
    "view": tuple(f"game.{key}" for key in view.KEYS),
    "neat": ("model.", "algo."),
    "recurrent": ("model.",),
    "map_elites": ("algo.", "archive.", "game.", "restart"),
    "cma_mae": ("algo.",),
    "self_play": ("self_play.", "against", "game.", "val", "e", "t", "short", "hard", "until"),
    "control": ("game.", "algo.", "normalise"),
    "conv": ("model.", "algo.", "game.frame"),
}
# These act only where there is more to learn, or where a rule comes into play.
CONTEXTS = {
    "model.activate_outputs": {"model.activation": "sigmoid"},
    "validation.every": {"generations": 40, "population_size": 4, "validation.candidates": 1},
    "drills.kept": {"episodes": 1, "max_steps": 90, "generations": 12, "game.gap_top_min": 2},
    "drills.tries": {"episodes": 1, "max_steps": 90, "generations": 12, "game.gap_top_min": 2},
    "restart_every": {"population_size": 6},
    "game.touch_kills": {"game.first_pipe_x": 41},
    "game.top_speed": {"game.start_speed": 6.9, "max_steps": 2000},
}


def run(settings):
    """All that a user could see of a run. It reads no setting, which would always differ."""
    trainer = Trainer(api.configure(**settings))
    reports = [
        (r.statistics, r.measures, r.note, str(r.snapshot.objective)) for r in trainer.generations()
    ]
    return reports, trainer.stop_reason(), trainer.test().outcome.steps.tolist()


def applies(key, job):
    """Whether its context is allowed in this job."""
    return key.startswith("game.") or not ("data" in job or ("game" in job and "drills" in key))


@pytest.mark.parametrize("job", JOBS)
def test_each_key_acts_or_is_refused_by_name(flappy, job, monkeypatch):
    for check in ("judge", "_try_out"):  # they change no run, and would take most of the time
        monkeypatch.setattr(FusedEngine, check, lambda *_: None)
    monkeypatch.setattr(compiled_game, "_KEPT", dict(compiled_game._KEPT))
    if job in ("trex", "snake"):  # their proofs end only at the budget
        monkeypatch.setattr("flappy.proofs.search.MAX_BYTES", 10**6)
    if job == "imitation":
        bot = ["--pilot", "timer", "--game", "trex", "--max-steps", 600]
        flappy("evaluate", *bot, "--decisions", "bot.csv")
    keys = flatten(dump(api.configure(**JOBS[job]))).keys() - ELSEWHERE
    usual, idle = functools.cache(lambda items: run(dict(items))), []
    for key in sorted(keys):
        if key == "proof_states" and job not in ("proof", "imitation"):
            continue  # there it is the budget of a later `flappy prove`, as a test below shows
        if job in ("proof", "imitation") and key.startswith(("game.", "algo.", "model.")):
            continue  # as in the first job
        if job in ONLY and not key.startswith(ONLY[job]):
            continue  # as in the first job
        if job not in ("flappy", "imitation") and key.startswith("senses."):
            continue  # test_senses.py has the other games
        if job in ("outside", "trex", "snake") and key.startswith(("algo.", "model.")):
            continue  # as in the first job
        if job == "outside" and key.startswith(("val", "watch_")):
            continue  # as in the first job
        base = JOBS[job] | (CONTEXTS.get(key, {}) if applies(key, JOBS[job]) else {})
        tries = ((base | {"seed": seed}, value) for seed in range(8) for value in VALUES[key])
        try:
            if all(run(one | {key: value}) == usual(tuple(one.items())) for one, value in tries):
                idle.append(key)
        except api.BadInput as refusal:
            named = VALUES[key][0] if key in ("init_from", "data") else key
            assert named in str(refusal) or key == "data", key
    assert not idle


@pytest.mark.parametrize(
    "job",
    ["game=trex data=x target_score=95", "game=trex data=x fitness=steps",
     "game=snake drills.kept=5",
     "game=trex hard_share=0.5", "drills.kept=0 drills.tries=5", "until_proved=true target_score=9",
     "training_steps=1001", "model.hidden=[] model.activation=relu",
     "game=gym game.id=CartPole-v1 proof_states=5"],
)  # fmt: skip
def test_a_setting_that_would_do_nothing_is_refused(flappy, job):
    flappy("train", *job.split()).refused(job.split()[-1].partition("=")[0], "has no effect")


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("train resume=run watch_every=2", "watch_every"),
        ("evaluate run --set game.frame_rows=9", "game.frame_rows"),
        ("evaluate run --set game.name=snake", "game.name"),
        ("prove run --set engine=tensor", "engine"),
        ("replay run --record a.json --speed 2", "--speed"),
    ],
)
def test_so_is_an_option_of_another_command(flappy, train, arguments, named):
    train("run")
    flappy(*arguments.split()).refused(named)


def test_an_arena_imitates_if_it_is_given_data(flappy):
    Path("me.csv").write_text(
        "speed,distance,width,height,altitude,jump\n" + "7,9,17,35,0,1\n7,300,17,35,0,0\n" * 2
    )
    arena = api.Arena(api.configure(game="trex", data="me.csv", model={"hidden": []}))
    assert arena.fitness([[0, -1, 0, 0, 0, 0.2], [0, 1, 0, 0, 0, -0.2]]).tolist() == [1, 0]
    with pytest.raises(api.BadInput, match="until_proved"):
        api.Arena(api.configure(until_proved=True))


def test_a_runs_proof_states_are_the_budget_of_a_later_proof(flappy, train):
    assert "budget of 3 states" in flappy("prove", train("run", "proof_states=3")).out


def test_the_keys_for_pictures_act_or_are_refused(flappy, train):
    changes = ["gif_seconds=0.5", "gif_seconds=1", "game.step_seconds=0.2"]
    runs = [train(f"run{i}", "gif_seconds=0.5", change) for i, change in enumerate(changes)]
    assert len({(run / "best.gif").read_bytes() for run in runs}) == 3
    for change in ("gif_seconds=3", "watch=true"):
        flappy("train", *write_game("walk", WALK), change).refused(change.split("=")[0], "`scene`")


def test_the_keys_for_where_it_runs_act(flappy, monkeypatch):
    seen, play_chunk = set(), TensorEngine._play_chunk
    monkeypatch.setattr(
        TensorEngine, "_play_chunk", lambda *a: seen.add(torch.get_num_threads()) or play_chunk(*a)
    )
    result = flappy("train", *SMALL, "generations=1", "name=mine", "engine=tensor", "threads=3")
    assert "tensor engine" in result.out and 3 in seen
    assert [run.name[-5:] for run in Path("outputs").iterdir()] == ["_mine"]
