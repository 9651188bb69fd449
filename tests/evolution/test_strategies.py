import math

import cma
import pytest
import torch
from conftest import config, tell

from flappy.evolution import Search
from flappy.evolution.optimisers import OPTIMISERS
from flappy.evolution.restarts import Restarts
from flappy.evolution.selection import ranking

ALGORITHMS = ["ga", "truncation", "winners", "rank", "halving", "es"]


def strategy(*arguments, size, start=None):
    settings = config(*arguments)
    return settings.algo.strategy(Search(settings.network, size, 0, torch.device("cpu"), start))


@pytest.mark.parametrize("algo", ["ga", "truncation", "es", "pgpe", "ars", "cma"])
def test_strategies_climb_a_bowl(algo):
    search = strategy(f"algo={algo}", size=50)
    distances = []
    for _ in range(150):
        distance = (search.ask() - 1).square().sum(1).double()
        distances.append(distance.min())
        tell(search, -distance)
    assert distances[-1] < distances[0] / 10


def test_es_finds_a_step_size_for_each_parameter():
    search = strategy("algo=es", size=100)
    steep = torch.arange(57) < 20
    for _ in range(60):
        tell(search, -(search.ask() * torch.where(steep, 100, 1)).square().sum(1).double())
    sigma = search.state_dict()["sigma"]
    assert sigma[steep].max() < sigma[~steep].median() / 3


@pytest.mark.parametrize("size", [8, 9])
def test_snes_follows_the_published_update(size):
    """Wierstra et al. (2014), in float64 and one genome at a time."""
    search = strategy("algo=es", "algo.mean_rate=0.7", size=size)
    mu, sigma = (search.state_dict()[key].double().numpy() for key in ("mean", "sigma"))
    gains = [max(0, math.log(size / 2 + 1) - math.log(rank)) for rank in range(1, size + 1)]
    for _ in range(10):
        genomes = search.ask().double().numpy()
        fitness = -((genomes - 1) ** 2).sum(1)
        tell(search, torch.from_numpy(fitness))
        for_mu, for_sigma = 0, 0
        for gain, genome in zip(gains, genomes[(-fitness).argsort()], strict=True):
            utility, sample = gain / sum(gains) - 1 / size, (genome - mu) / sigma
            for_mu, for_sigma = for_mu + utility * sample, for_sigma + utility * (sample**2 - 1)
        rate = (3 + math.log(len(mu))) / (5 * math.sqrt(len(mu)))
        mu, sigma = mu + 0.7 * sigma * for_mu, sigma * math.e ** (rate / 2 * for_sigma)
        assert search.state_dict()["mean"].tolist() == pytest.approx(mu, abs=1e-4)
        assert search.state_dict()["sigma"].tolist() == pytest.approx(sigma, rel=1e-4)


@pytest.mark.parametrize("algo", ["es", "pgpe", "ars"])
def test_the_mean_stays_put_when_all_are_equal(algo):
    search = strategy(f"algo={algo}", size=21)
    before = search.ask()[0]
    tell(search, torch.ones(21, dtype=torch.float64))
    torch.testing.assert_close(search.ask()[0], before, atol=1e-6, rtol=0)


def test_truncation_follows_its_recipe():
    search = strategy("experiment=terminal_dense", size=2000)
    parents = search.ask()
    assert parents[:, :40].std() == pytest.approx(0.1, rel=0.02) and not parents[:, 40:48].any()
    tell(search, -torch.arange(2000.0))
    assert torch.equal(search.ask()[:500], parents[:500])
    exact = "donot_use_mm_for_euclid_dist"
    nearest = torch.cdist(search.ask()[500:], parents[:500], compute_mode=exact).amin(1)
    assert (nearest > 0).float().mean() == pytest.approx(0.3, abs=0.04)
    assert nearest[nearest > 0].mean() == pytest.approx(0.1 * math.sqrt(57), rel=0.03)


def test_winners_follows_its_recipe():
    search = strategy("experiment=ten_birds", "algo.mutation.gene_rate=0", size=10)
    first = search.ask()
    assert 0.09 < first.abs().max() <= 0.1
    tell(search, -1 - torch.arange(10.0))
    assert not torch.isin(search.ask(), first).any()  # nobody reached 0: drawn anew

    parents = search.ask()
    tell(search, -torch.arange(10.0))
    birds = search.ask()
    assert torch.equal(birds[:4], parents[:4])
    weights = [*range(12), *range(18, 24)]
    for child in birds[4:]:
        assert (child[weights] == parents[:4, weights]).all(1).any()
        assert (child == parents[:4]).any(0).all()
    assert (birds[4] == parents[:2]).any(0).all()
    assert all((child == parents[:4]).all(1).any() for child in birds[8:])

    tell(search, -1 - torch.arange(10.0))
    assert torch.equal(search.ask()[:4], birds[:4])  # once reached, never drawn anew


def test_rank_follows_its_recipe():
    search = strategy("experiment=neurosnake", "algo.mutation.gene_rate=0", size=1000)
    parents = search.ask()
    assert 0.99 < parents.abs().max() <= 1
    tell(search, -torch.arange(1000.0))
    assert torch.equal(search.ask()[:10], parents[:10])
    shares = torch.stack([(child == parents).float().mean(1) for child in search.ask()[10:]])
    assert (shares > 0.3).sum(1).float().mean() == pytest.approx(2, abs=0.05)
    assert (shares @ torch.arange(1000.0)).mean() == pytest.approx(1000 / 25 - 0.5, rel=0.07)

    change = strategy("algo=rank", size=1000, start=torch.zeros(57)).ask()[1:]
    assert (change != 0).float().mean() == pytest.approx(0.15, abs=0.01)
    assert change[change != 0].std() == pytest.approx(0.1, rel=0.05)


def test_halving_follows_its_recipe():
    search = strategy("algo=halving", "algo.mutation.child_rate=0", size=40)
    half = search.ask()[:20]
    tell(search, -torch.arange(40.0))
    best, children, survivors = search.ask().split([1, 20, 19])
    assert torch.equal(torch.cat([best, survivors]), half)
    averages = ((half[:, None] + half) / 2).flatten(0, 1)
    assert all((child == averages).all(1).any() for child in children)
    assert all((child == half).all(1).any() for child in children[16:])
    assert sum((child == half).all(1).any() for child in children[:16]) < 4


def test_winners_scales_a_fifth_of_the_genes():
    factors = strategy("algo=winners", size=2000, start=torch.ones(57)).ask()[1:]
    changed = factors[factors != 1]
    assert len(changed) / factors.numel() == pytest.approx(0.2, abs=0.01)
    assert changed.min() > -1 and changed.max() < 3
    assert changed.var() == pytest.approx(10 / 12, rel=0.03)


@pytest.mark.parametrize("algo", ALGORITHMS)
@pytest.mark.parametrize("size", [1, 2, 3, 40])
def test_a_warm_start_has_one_exact_copy(algo, size):
    start = torch.linspace(-1, 1, 57) + 0.01
    search = strategy(f"algo={algo}", size=size, start=start)
    genomes = search.ask()
    assert len(genomes) == size and torch.equal(genomes[0], start)
    assert (genomes[1:] != start).any(1).all()
    tell(search, torch.arange(size).double())
    assert search.ask().shape == genomes.shape and search.ask().isfinite().all()


def test_nan_ranks_last():
    values = torch.tensor([math.nan, 1, -math.inf, math.inf, 1, math.nan])
    assert ranking(values).tolist() == [3, 1, 4, 2, 0, 5]


def test_cma_takes_as_long_as_hansens_own_on_a_turned_ellipsoid():
    """Its axes differ a thousandfold, so only a learnt covariance gets to the bottom."""
    turn = torch.linalg.qr(torch.randn(6, 6, generator=torch.Generator().manual_seed(0))).Q.double()

    def cost(genomes):
        return (torch.as_tensor(genomes).double() @ turn * torch.logspace(0, 3, 6)).square().sum(-1)

    ours, generations = strategy("algo=cma", "model.hidden=[]", size=21, start=torch.ones(6)), 0
    while (costs := cost(ours.ask())).min() > 1e-8 and generations < 500:
        tell(ours, -costs)
        generations += 1
    options = {"popsize": 20, "ftarget": 1e-8, "seed": 1, "verbose": -9}
    theirs = cma.CMAEvolutionStrategy([1] * 6, 0.5, options).optimize(lambda x: float(cost(x)))
    assert generations == pytest.approx(theirs.countiter, rel=0.25)


@pytest.mark.parametrize("size", [9, 10])
def test_ars_follows_the_published_update(size):
    """Mania et al. (2018), algorithm 2."""
    search = strategy("algo=ars", size=size)
    genomes = search.ask().double()
    returns = -(genomes - 1).square().sum(1)
    tell(search, returns)
    best = sorted(range(1, 5), key=lambda k: -max(returns[k], returns[k + 4]))[:2]
    deviation = returns[[*best, *(k + 4 for k in best)]].std(correction=0)
    step = sum((returns[k] - returns[k + 4]) * (genomes[k] - genomes[0]) / 0.1 for k in best)
    expected = genomes[0] + 0.1 / (2 * deviation) * step
    torch.testing.assert_close(search.ask()[0].double(), expected, atol=1e-5, rtol=0)


def test_adam_steps_as_torchs_does_and_clipup_keeps_to_its_speed():
    slopes = torch.randn(30, 5, generator=torch.Generator().manual_seed(0)) + 2
    theirs = torch.zeros(5, requires_grad=True)
    reference, ours = torch.optim.Adam([theirs], lr=1, maximize=True), 0
    moments = velocity = torch.zeros(2, 5)
    for number, theirs.grad in enumerate(slopes, 1):
        reference.step()
        step, moments = OPTIMISERS["adam"](theirs.grad, moments, number)
        push, velocity = OPTIMISERS["clipup"](theirs.grad, velocity, number)
        ours = ours + step
        assert push.norm() <= (1.001 if number == 1 else 2.001)
    torch.testing.assert_close(ours, theirs.detach())
    assert push.norm() == pytest.approx(2)


@pytest.mark.parametrize("algo", ["pgpe", "ars", "cma"])
def test_nan_and_infinite_fitness_spoil_no_genome(algo):
    search = strategy(f"algo={algo}", size=9)
    for fitness in ([math.nan] * 9, [1, math.nan, math.inf, -math.inf, 2, 3, 4, 5, 6]):
        search.ask()
        tell(search, torch.tensor(fitness, dtype=torch.float64))
    assert search.ask().isfinite().all()


@pytest.mark.parametrize(
    ("level", "restarts"),
    [
        (lambda t: t if t else 20, 0),
        (lambda t: 7, 3),
        (lambda t: -100 + min(t, 5) * 10 + t / 1000, 1),
    ],
    ids=["rising", "flat", "creeping"],
)
def test_a_search_restarts_only_when_it_has_stalled(level, restarts):
    settings = config("algo=cma", "algo.patience=5")
    search = Restarts(settings.algo, Search(settings.network, 6, 0, torch.device("cpu")), None)
    for generation in range(35):
        search.next_strategy().ask()
        search.tell(torch.full((6,), float(level(generation))), None)
    assert search.attempt.number == restarts


@pytest.mark.parametrize(
    ("job", "words"),
    [("algo=cma population_size=4", "at least 5"), ("algo=pgpe population_size=2", "at least 3"),
     ("algo=cma model.hidden=[900]", "at most 4,096 parameters")],
)  # fmt: skip
def test_a_strategy_refuses_sizes_that_it_cant_search(flappy, job, words):
    flappy("train", *job.split()).refused(words)


@pytest.mark.parametrize("algo", ["cma", "es", "pgpe"])
def test_a_search_whose_players_all_tie_widens(algo):
    settings = config(f"algo={algo}", "algo.patience=null")
    restarts = Restarts(settings.algo, Search(settings.network, 21, 0, torch.device("cpu")), None)
    spreads = []
    for _ in range(15):
        spreads.append(float(restarts.strategy.ask().std(0).mean()) / settings.algo.sigma)
        restarts.tell(torch.zeros(21), None)
    assert spreads[4] > 3 and 5 < spreads[-1] < 15
