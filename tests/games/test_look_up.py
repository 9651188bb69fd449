"""The conv bird's shortcut."""

import pytest
import torch
from conftest import agreement, config, play, random_population

from flappy.errors import Unsupported
from flappy.games import Courses
from flappy.games.bird import frame
from flappy.networks.dense import DenseNetwork

SMALL = ("model=conv", "game.frame_rows=7", "game.frame_columns=20")


@pytest.mark.parametrize(
    "job",
    [
        ("model.kernel_size=1", "model.activation=sigmoid"),
        ("model.kernel_size=5", "model.filters=3"),
        ("game.bird_x=20", "game.first_pipe_x=55.5", "model.activation=tanh"),
        ("game=flappy_pixel", "game.observation=frame", "model.stride=1"),
    ],
)
def test_it_is_taken_for_any_one_layer_network(job):
    settings = config("model=conv", *job)
    assert settings.game.look_up(settings.network).agrees()


def test_an_individuals_terms_are_the_same_in_any_population():
    settings = config("model=conv", "model.activation=sigmoid")
    terms = settings.game.look_up(settings.network).terms
    genomes = random_population(settings.network, 70).genomes
    assert torch.equal(terms(genomes)[61:], terms(genomes[61:]))


def upside_down(monkeypatch):
    draw = frame.draw
    monkeypatch.setattr(frame, "draw", lambda *given: draw(*given).flip(-2))


def contrary(monkeypatch):
    batched = DenseNetwork.batched
    monkeypatch.setattr(DenseNetwork, "batched", lambda self, genomes: batched(self, -genomes))


@pytest.mark.parametrize("edit", [upside_down, contrary])
def test_it_steps_aside_for_an_edit(edit, monkeypatch):
    settings = config(*SMALL)
    shortcut = settings.game.look_up(settings.network)
    edit(monkeypatch)
    assert not shortcut.agrees()
    with pytest.raises(Unsupported, match="other logits"):
        settings.game.look_up(settings.network)


def test_a_frame_that_is_edited_after_compiling_is_played(monkeypatch):
    settings, courses = config(*SMALL), Courses.test(4)
    birds = random_population(settings.network, 50)
    before = play(settings.game, birds, "fused", courses, 100)
    upside_down(monkeypatch)
    fused, tensors = (play(settings.game, birds, e, courses, 100) for e in ("fused", "tensor"))
    assert agreement(fused, tensors) >= 0.99 > agreement(fused, before)
