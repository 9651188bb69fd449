import dataclasses
import math

import pytest
import torch
from conftest import SMALL, champion, config, needs_cuda

from flappy.analysis.evaluation import evaluate
from flappy.engines import make_engine
from flappy.errors import BadInput
from flappy.evolution import fitness
from flappy.training.loop import Trainer
from flappy.training.validation import Validation

ALGORITHMS = ["ga", "truncation", "winners", "rank", "halving", "es"]


def history(settings):
    training = Trainer(settings)
    rows = [report.statistics for report in training.generations()]
    return rows, training.champion.genome.tolist()


@pytest.mark.parametrize("model", ["dense", "conv"])
@pytest.mark.parametrize("seed", range(3))
def test_the_defaults_learn_to_pass_every_pipe(model, seed):
    job = (f"model={model}", f"seed={seed}")
    bird = champion(*job)
    result = evaluate(make_engine(config(*job).game, bird), bird, 1000, 1000).summary()
    assert (result["min"], result["survival"]) == (58, 1)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize("algo", ["ga", "es"])
def test_the_tensor_engine_learns(algo, device):
    job = ("engine=tensor", f"device={device}", f"algo={algo}", "model=dense", "max_steps=300")
    training = Trainer(config(*job, "validation_episodes=256"))
    list(training.generations())
    assert training.stop_reason() == "solved" and training.engine.device.type == device


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_nan_fitness_never_wins(algo, monkeypatch):
    def only_the_last_counts(outcome):
        values = torch.full(outcome.steps.shape, math.nan)
        values[-1] = 1
        return values

    monkeypatch.setitem(fitness.FITNESS, "progress", only_the_last_counts)
    training = Trainer(config(*SMALL, f"algo={algo}", "generations=1"))
    last = training.restarts.strategy.ask()[-1]
    (report,) = training.generations()
    assert torch.equal(training.champion.genome, last)
    assert report.statistics.best_fitness == 1 and training.restarts.strategy.ask().isfinite().all()


def test_nan_for_everyone_is_refused(monkeypatch):
    monkeypatch.setitem(fitness.FITNESS, "progress", lambda outcome: outcome.steps * math.nan)
    with pytest.raises(BadInput, match="NaN for every"):
        list(Trainer(config(*SMALL)).generations())


def test_a_lucky_training_score_does_not_end_a_run():
    job = (
        "episodes=1",
        "hard_share=0",
        "max_steps=70",
        "generations=3",
        "population_size=2000",
        "game.gap_top_min=1",
        "game.gap_top_max=9",
    )
    training = Trainer(config(*job, "model=conv"))
    reports = list(training.generations())
    assert any(report.statistics.survival > 0 for report in reports)
    assert training.stop_reason() == "generations"


def test_only_a_bird_on_target_plays_every_round_of_validation():
    settings, good = config("validation_episodes=1000"), champion().genomes
    validation = Validation(settings, make_engine(settings.game, champion()), lambda activity: None)
    best, row, _ = validation.challenge(torch.cat([0 * good, good]), None)
    assert torch.equal(best.genome, good[0]) and row == 1 and validation.passed(best)
    assert (best.record.courses, best.record.score) == (1000, 58)
    poor, *_ = validation.challenge(0 * good, None)
    assert poor.record.courses == 64 and not validation.passed(poor)


def test_validation_is_spaced_out_and_tries_a_strategys_mean(monkeypatch):
    training, climb, seen = (
        Trainer(config(*SMALL, "game=snake", "generations=60", "validation.every=5")),
        Validation.challenge,
        [],
    )

    def noting(validation, candidates, champion):
        assert torch.equal(candidates, training.restarts.strategy.state_dict()["mean"][None])
        seen.append(training.totals.generations + 1)
        return climb(validation, candidates, champion)

    monkeypatch.setattr(Validation, "challenge", noting)
    list(training.generations())
    assert seen == [1, 2, 3, 4, 6, 8, 12, *range(20, 61, 5)]


def test_a_snake_that_never_dies_can_still_be_outscored():
    training = Trainer(config(*SMALL, "game=snake", "max_steps=40", "generations=20"))
    records = [report.snapshot.champion.record for report in training.generations()]
    first = next(record for record in records if record.survival == 1)
    assert records[-1].score > first.score


def test_an_immortal_bird_does_not_make_a_generation_endless():
    training = Trainer(config("population_size=4"), champion().genomes[0])
    (report,) = training.generations()
    assert report.statistics.best == 58 and training.stop_reason() == "solved"


def test_a_numeric_target_stops_the_run_once_validation_meets_it():
    training = Trainer(config("game=flappy_trees", "target_score=3", "validation_episodes=500"))
    list(training.generations())
    assert training.stop_reason() == "solved"
    assert training.champion.record.courses == 500 and training.champion.record.score >= 3


@pytest.mark.parametrize("engine", ["fused", "tensor"])
@pytest.mark.parametrize("job", [("algo=ga",), ("algo=es", "model=conv"), ("algo=winners",)])
def test_the_thread_count_changes_nothing(engine, job):
    size = "population_size=60" if "model=conv" in job else "population_size=1500"
    settings = config(*SMALL, *job, size, f"engine={engine}", "generations=3", "device=cpu")
    one, two = (history(dataclasses.replace(settings, threads=count)) for count in (1, 2))
    assert one == two
