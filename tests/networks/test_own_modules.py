import pytest
import torch
from conftest import agreement, config, play, random_population
from torch import nn

import flappy as api
from flappy.engines import make_engine
from flappy.games import Courses
from flappy.networks import MODELS
from flappy.networks.activations import ACTIVATIONS


def never_flaps(module):
    class Never(nn.Sequential):
        def forward(self, x):
            return super().forward(x) * 0 - 1

    return Never(*module)


def hooked(module):
    module[0].register_forward_hook(lambda layer, given, out: -out)
    return module


def with_its_own_layer(module):
    module[1].forward = torch.sin
    return module


def strided(module):
    module[0].dilation = (2, 2)
    return module


@pytest.mark.parametrize("change", [never_flaps, hooked, with_its_own_layer, strided])
def test_a_module_that_the_engines_would_not_play_is_refused(change):
    settings = config("model=conv")
    with pytest.raises(api.BadInput, match=r"forward|dilation"):
        api.evaluate(change(settings.network.plain(torch.zeros(2017))), settings)


@pytest.mark.parametrize("model", [{"activation": "gelu"}, {"kind": "mine", "hidden": [99]}])
def test_a_new_model_or_activation_is_compiled(model, monkeypatch):
    monkeypatch.setitem(MODELS, "mine", type("Mine", (MODELS["dense"],), {}))
    monkeypatch.setitem(ACTIVATIONS, "gelu", nn.GELU)
    settings = api.configure(model=model)
    birds, courses = random_population(settings.network, 50), Courses.test(4)
    chosen = make_engine(settings.game, birds, quiet=True)
    expected = play(settings.game, birds, "tensor", courses, 100)
    assert chosen.name == "fused" and agreement(chosen.play(birds, courses, 100), expected) > 0.99
