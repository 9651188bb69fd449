import pytest
import torch
from conftest import SMALL, config, random_population
from torch import nn

from flappy.networks.dense import BatchedDense

SHAPES = [
    (),
    ("model.hidden=[]",),
    ("model.hidden=[70,3,9]", "model.activation=relu"),
    ("model.hidden=6", "model.activation=sigmoid"),
    ("game.observation=frame",),
    ("game.observation=frame", "model.hidden=[]"),
    ("model=conv",),
    ("model=conv", "model.filters=[2,3]", "model.stride=2"),
    ("model=conv", "model.filters=[3,2]", "model.hidden=[5]", "model.activation=tanh"),
    ("model=conv", "model.filters=1", "model.kernel_size=4", "model.activation=sigmoid"),
]


def test_the_default_sizes():
    assert config().network.size == 57
    assert config("model=conv").network.size == 2017
    assert config("experiment=ten_birds").network.size == 25


@pytest.mark.parametrize("shape", SHAPES)
def test_batched_modules_equal_torchs_own(shape):
    network = config(*shape).network
    genomes = random_population(network, 5, 0.2).genomes
    x = torch.randn(5, 3, *network.input_shape, generator=torch.Generator().manual_seed(1))
    batched = network.batched(genomes)(x)
    for p, genome in enumerate(genomes):
        plain = network.plain(genome)
        expected = plain(x[p].reshape(len(x[p]), *network.one_input))
        torch.testing.assert_close(batched[p], expected, rtol=1e-4, atol=1e-4)
        assert torch.equal(network.genome(plain.state_dict()), genome)


@pytest.mark.parametrize("model", ["dense", "conv"])
def test_weights_are_views_into_the_population(model):
    network = config(f"model={model}").network
    genomes = torch.zeros(3, network.size)
    module = network.batched(genomes)
    genomes[1] = 1
    views = [part for layer in module[::2] for part in (layer.weight, layer.bias)]
    assert sum(int(view[1].sum()) for view in views) == network.size
    assert all(not view[0].any() for view in views)


def test_a_champion_loads_into_a_plain_sequential(train):
    modules = {
        "dense": nn.Sequential(nn.Linear(5, 8), nn.Tanh(), nn.Linear(8, 1)),
        "conv": nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(1976, 1)),
    }
    for model, module in modules.items():
        path = train(model, f"model={model}") / "champion.pt"
        content = torch.load(path, weights_only=True)
        assert not module.load_state_dict(content["state_dict"], strict=True).missing_keys
        assert content["format"] == 1
        assert path.stat().st_size < 20_000  # not the whole population's storage


def test_a_plain_module_may_list_its_parameters_in_any_order(monkeypatch):
    network = config("model=dense").network
    genome, plain = torch.randn(network.size), type(network).plain
    monkeypatch.setattr(type(network), "plain", lambda *given: plain(*given)[::-1])
    assert torch.equal(network.genome(network.plain(genome).state_dict()), genome)


def test_an_edit_that_reaches_only_the_batched_module_is_pointed_out(flappy, monkeypatch):
    job = ["train", *SMALL, "generations=1", "engine=tensor"]
    assert not flappy(*job).err
    forward = BatchedDense.forward
    monkeypatch.setattr(BatchedDense, "forward", lambda self, x: forward(self, x) + 1)
    assert "computes differently in `plain`" in flappy(*job).err
