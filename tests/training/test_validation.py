import itertools
import json
from pathlib import Path

from conftest import champion, config, load, perturbed

from flappy.engines import make_engine
from flappy.games import Courses
from flappy.training.loop import Trainer
from flappy.training.validation import Validation

QUICK = ["generations=3", "validation_episodes=100", "test_episodes=10", "gif_seconds=0"]


def ending(flappy, *job):
    result = flappy("train", *QUICK, *job, "hydra.run.dir=run")
    assert result.status == 0, result.err
    return json.loads(Path("run/summary.json").read_text())


def test_a_champion_is_replaced_only_by_one_that_does_better_on_the_same_courses():
    job = ("game=flappy_pixel", "max_steps=1000", "validation_episodes=1024")
    settings, birds = config(*job), perturbed(champion(*job, "generations=15"), 60, 0.03)
    engine, courses = make_engine(settings.game, birds), Courses.validation(1024, 0)
    scores = engine.play(birds, courses, 1000).score
    validation, holder, sizes = Validation(settings, engine, lambda activity: None), None, set()
    held = 0
    for row in scores.sum(1).argsort().tolist()[::2] + list(range(60)):
        winner, *_ = validation.challenge(birds.genomes[row, None], holder)
        if holder and winner.genome is not holder.genome:
            assert (
                scores[row, : winner.record.courses].sum()
                >= scores[held, : winner.record.courses].sum()
            )
        held = held if holder and winner.genome is holder.genome else row
        assert winner.record.score == scores[held, : winner.record.courses].double().mean()
        holder = winner
        sizes.add(holder.record.courses)
    assert len(sizes) > 1


def test_of_two_snakes_that_fill_the_board_the_quicker_stays_champion(flappy):
    job = ["game=snake", "game.board_size=4", "validation_episodes=32", "validation.first=8"]
    assert ending(flappy, *job, "generations=200")["stop"] == "solved"
    before = load("run/champion.pt")["validation"]
    played = json.loads(Path("run/summary.json").read_text())["generations"]
    flappy("train", "resume=run", "target_score=null", f"generations={played + 60}")
    after = load("run/champion.pt")["validation"]
    assert (after["courses"], after["score"]) == (32, 15) and after["steps"] <= before["steps"]


def test_validations_keep_coming_in_a_long_run():
    job = ("validation.every=1000", "episodes=64", "validation.candidates=1")
    due = list(filter(Trainer(config(*job)).objective._due, range(1, 5000)))
    assert all(later - earlier <= 1 + later // 10 for earlier, later in itertools.pairwise(due))
    assert len(due) < 100
