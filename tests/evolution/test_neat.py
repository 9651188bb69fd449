import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import ROOT, SMALL, config, load, logged, tell

import flappy as api
from flappy.evolution import Search
from flappy.evolution.neat import algorithm
from flappy.evolution.neat.crossover import cross
from flappy.evolution.neat.mutation import Growth
from flappy.evolution.neat.species import Species
from flappy.networks import Players, Population
from flappy.training.run import new_trainer

GROWING = ("algo=neat", "algo.mutation.add_node=0.4", "algo.mutation.add_link=0.8")
ALWAYS = config("algo=neat", "algo.mutation.add_node=1").algo.mutation


def strategy(*job, size=40):
    settings = config(*GROWING, *job)
    search = Search(settings.network, size, 0, torch.device("cpu"))
    return settings.algo.strategy(search), settings.network


def evolved(*job, generations=25):
    neat, network = strategy(*job)
    for fitness in torch.rand(generations, 40, generator=torch.Generator().manual_seed(0)):
        before = (genomes := neat.ask()).clone()
        tell(neat, fitness)
        assert torch.equal(genomes, before)
        yield network, network.graphs(neat.ask())


def named_links(layout, graphs, row):
    """Each link's ends, as historical markings, by its innovation number."""
    marks = [*range(-layout.first_hidden, 0), *graphs.marks[row].tolist()]
    genes = (part[row, : int(graphs.links[row])].astype(int) for part in graphs[4:7])
    return {n: (marks[source], marks[target]) for n, source, target in zip(*genes, strict=True)}


@pytest.mark.parametrize("recurrent", [False, True])
def test_an_innovation_number_always_means_the_same_link(recurrent):
    meanings, loops = {}, 0
    for network, graphs in evolved(f"model.recurrent={recurrent}"):
        network.layout.check(graphs, recurrent)  # which also finds a cycle, if none may be
        for row in range(40):
            links = named_links(network.layout, graphs, row)
            assert len(set(links.values())) == len(links)
            assert all(meanings.setdefault(number, ends) == ends for number, ends in links.items())
            loops += sum(source == target for source, target in links.values())
    assert graphs.nodes.max() > 4 and bool(loops) == recurrent


def test_the_same_change_in_one_generation_gets_the_same_numbers():
    neat, network = strategy("game=mountain_car_continuous")  # two inputs, and one output
    graphs = network.graphs(neat.ask())
    growth = Growth(network, ALWAYS, 3, np.random.default_rng(0))
    growth.add_nodes(graphs)
    assert growth.innovations == 9 and set(graphs.marks[:, 0]) == {4, 7}
    assert ((graphs.enabled[:, 1] == 0) == (graphs.marks[:, 0] == 4)).all()


def test_a_new_linear_node_changes_nothing():
    *_, (network, graphs) = evolved("model.activation=linear", "algo.mutation.max_weight=1")
    seen, population = torch.randn(40, 3, 5), Population(network, torch.from_numpy(graphs.genomes))
    before, nodes = Players(population, 3)(seen), graphs.nodes.copy()
    Growth(network, ALWAYS, 10**6, np.random.default_rng(0)).add_nodes(graphs)
    assert (graphs.nodes == nodes + 1).all()
    assert torch.allclose(Players(population, 3)(seen), before, atol=1e-4)


def test_crossover_mixes_matching_links_and_keeps_the_fitters_shape():
    *_, (network, parents) = evolved()
    parents.weight[:] = (np.arange(40)[:, None] + parents.innovation / 10**4) * (
        parents.innovation > 0
    )
    fitter, weaker = np.arange(40), np.roll(np.arange(40), 17)
    children, taken, matching = network.layout.view(parents.genomes.copy()), 0, 0
    cross(children, parents, fitter, weaker, 1, np.random.default_rng(0))
    assert (children.innovation == parents.innovation).all()
    for child, mate in enumerate(weaker):
        theirs = {n: link for link, n in enumerate(parents.innovation[mate]) if n}
        for link, number in enumerate(children.innovation[child]):
            own, other = parents.weight[child, link], theirs.get(number)
            shared = own if other is None else parents.weight[mate, other]
            assert children.weight[child, link] in (own, shared)
            on = parents.enabled[child, link] and (other is None or parents.enabled[mate, other])
            assert children.enabled[child, link] == on
            taken, matching = (
                taken + (children.weight[child, link] != own),
                matching + (shared != own),
            )
    assert 0.4 < taken / matching < 0.6


def test_a_genome_joins_the_first_species_that_is_near_enough():
    *_, (network, graphs) = evolved()
    genes = [
        dict(zip(n[n > 0], w, strict=False))
        for n, w in zip(graphs.innovation, graphs.weight, strict=True)
    ]
    founders, expected = [], []
    for own in genes:
        gaps = ([abs(own[n] - other[n]) for n in own.keys() & other.keys()] for other in founders)
        distances = [
            len(own.keys() ^ f.keys()) + 0.4 * np.mean(g)
            for f, g in zip(founders, gaps, strict=True)
        ]
        expected.append(next((s for s, d in enumerate(distances) if d < 4), len(founders)))
        founders += [own] * (expected[-1] == len(founders))
    species = Species.before_the_first(config("algo=neat").algo.species, network.layout)
    assert species.sort(graphs, 10**4)[0].tolist() == expected and 3 < len(founders) < 40


def test_shared_fitness_allots_the_children_and_stagnation_ends_a_species():
    settings = config("algo=neat")
    species = Species.before_the_first(settings.algo.species, settings.network.layout)
    species = replace(species, records=np.full(4, 9.0), idle=np.array([0, 29, 29, 28]))
    means = np.array([1.0, 6, 2, 3])
    children = species.with_fitness(np.array([1.0, 5, 2, 3]), means).allot(means, 101)
    assert children.tolist() == [10, 61, 0, 30]  # the second is protected, as the best


@pytest.mark.parametrize("fitness", [0.0, torch.nan, -torch.inf, 1e308])
@pytest.mark.parametrize("size", [2, 9])
def test_any_fitness_breeds_a_whole_population_that_keeps_its_best(fitness, size):
    neat, _ = strategy(size=size)
    for _ in range(6):
        best, values = neat.ask()[1], torch.full((size,), fitness, dtype=torch.float64)
        values[1] = torch.inf
        tell(neat, values)
        assert len(neat.ask()) == size and (neat.ask() == best).all(1).any()


def test_running_out_of_innovation_numbers_changes_no_result(monkeypatch):
    expected = [graphs.weight for _, graphs in evolved()]
    neat, network = strategy()
    monkeypatch.setattr(algorithm, "MOST_INNOVATIONS", 0)  # so it renumbers in every generation
    for fitness, weights in zip(
        torch.rand(25, 40, generator=torch.Generator().manual_seed(0)), expected, strict=True
    ):
        tell(neat, fitness)
        assert (network.graphs(neat.ask()).weight == weights).all()


def test_xor_is_solved_by_growing_a_node():
    for seed in range(3):
        settings = api.configure(ROOT / "examples/xor", game="xor", seed=seed, generations=80)
        module = api.train(settings)
        logits = module(torch.tensor([[0.0, 0], [0, 1], [1, 0], [1, 1]]))
        assert (logits[:, 0] > 0).tolist() == [False, True, True, False] and len(module.marks)


def test_a_neat_bird_gets_everything(flappy):
    assert "Solved" in flappy("train", "algo=neat", "gif_seconds=0", "hydra.run.dir=run").out
    assert all(logged("run", f"population/{tag}") for tag in ("species", "nodes", "links"))
    assert load("run/champion.pt")["state_dict"]["source"].dtype == torch.int64
    proof = flappy("prove", "run", "--json")
    if not json.loads(proof.out)["immortal"]:
        assert "hit the" in flappy("replay", "run/killing_course.json").out
    assert "graph" in flappy("compare", "run", "--episodes", 2).out
    assert flappy("replay", "run", "--flock", "--max-steps", 20).status == 0
    warm = new_trainer(api.configure(init_from="run", population_size=9))
    assert warm.config.algo.name == "neat" and next(warm.generations()).statistics.best == 58


def test_reaching_a_limit_is_reported_once_and_a_warm_start_may_lift_it(flappy, train):
    job = [*SMALL, *GROWING, "generations=12", "model.max_nodes=1", "hydra.run.dir=run"]
    assert flappy("train", *job).err.count("have reached model.max_nodes=1") == 1
    assert max(value for _, value in logged("run", "population/most_nodes")) == 1
    assert max(value for _, value in logged("run", "population/growth_refused")) > 0
    more = train("more", "init_from=run", *GROWING, "model.max_nodes=4")
    assert max(value for _, value in logged(more, "population/most_nodes")) > 1


def test_neat_and_its_model_come_only_together(flappy, train):
    assert config("model=graph") == config("algo=neat")
    flappy("train", "model=graph", "algo=ga").refused("algo=neat")
    flappy("train", "algo=neat", f"init_from={train('dense')}").refused("model=dense")
