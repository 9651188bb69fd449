"""The archive and its algorithms, each against its definition in plain Python."""

import io

import numpy as np
import pytest
import torch
from conftest import config

from flappy.errors import BadInput
from flappy.evolution import Search
from flappy.evolution.archive import SETTLING, Archive, ArchiveSettings
from flappy.evolution.cma import Gaussian
from flappy.evolution.novelty import Novelty
from flappy.games import Outcome

CPU = torch.device("cpu")


def archive(measures=2, cells=(7, 5), **settings):
    settings.setdefault("ranges", ((0, 1),) * measures)
    names = tuple(f"m{n}" for n in range(measures))
    return Archive(ArchiveSettings(measures=names, cells=cells, **settings), 3, CPU)


def batches(count, measures=2, size=20):
    generator = torch.Generator().manual_seed(0)
    for number in range(count):
        fitness = torch.randint(-2, 3 + number, (size,), generator=generator).double()  # with ties
        fitness[0] = torch.nan
        points = 1.2 * torch.rand(size, measures, generator=generator).double() - 0.1
        yield torch.rand(size, 3, generator=generator), fitness, points


def stored(state):
    torch.save({k: v() if callable(v) else v for k, v in state.items()}, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


def test_each_cell_keeps_its_first_best_and_every_earlier_state_stays_as_it_was():
    ours, best, past = archive(floor=1), {}, []
    for genomes, fitness, points in batches(60):
        ours.record(genomes, fitness, points)
        for genome, value, (x, y) in zip(
            genomes.tolist(), fitness.tolist(), points.tolist(), strict=True
        ):
            cell = 5 * min(max(int(7 * x), 0), 6) + min(max(int(5 * y), 0), 4)
            if value > best.get(cell, (-np.inf,))[0]:
                best[cell] = value, genome
        past.append((ours.state_dict(), dict(best)))
    for state, expected in past:
        (then := archive(floor=1)).load_state_dict(stored(state))
        columns = zip(then.column("fitness").tolist(), then.column("genome").tolist(), strict=True)
        assert dict(zip(then.filled.tolist(), columns, strict=True)) == expected
        assert then.qd_score == sum(max(0, value - 1) for value, _ in expected.values())
        assert then.coverage == len(expected) / 35


def test_more_than_three_measures_get_voronoi_cells_of_about_one_size():
    cells, points = (
        archive(5, (200,)).cells,
        torch.rand(20_000, 5, generator=torch.manual_seed(0)).double(),
    )
    found = cells.of(points)
    assert torch.equal(found, torch.cdist(points, torch.tensor(cells.centres)).argmin(1))
    assert found.bincount(minlength=200).min() > 20 and found.bincount().max() < 250


def test_open_ranges_are_found_in_the_first_generations_and_then_stay():
    ours = archive(ranges=((0, 1), None))
    for number, (genomes, fitness, points) in enumerate(batches(SETTLING + 3), 1):
        ours.record(genomes, fitness, points * number)
        assert torch.equal(ours.filled, ours.cell_of(ours.column("measures")))
        assert ours.qd_score == float((ours.column("fitness") + 2).sum())
    assert ours.ranges[0].tolist() == [0, 1] and SETTLING < ours.ranges[1, 1] < 1.25 * SETTLING


@pytest.mark.parametrize(("measures", "cells", "width"), [(2, (10, 10), 0.1), (4, (81,), 1 / 3)])
def test_novelty_is_the_mean_distance_to_the_nearest_that_were_novel(measures, cells, width):
    novelty, known = Novelty(archive(measures, cells), 15), None
    for _, _, points in batches(80, measures, size=9):
        found, points = novelty.of(points), points.clamp(0, 1)
        expected = (
            torch.cdist(points, points if known is None else known).sort().values[:, :15].mean(1)
        )
        torch.testing.assert_close(found, expected)
        known = points if known is None else torch.cat([known, points[expected > width]])
    assert 100 < len(known) < 600


def test_cma_maes_thresholds_follow_its_equation():
    job = config("game=maze", "algo=cma_mae", "algo.learning_rate=0.1", "archive.floor=1")
    search = Search(job.network, 4, 0, CPU, archive=job.new_archive(CPU))
    strategy, place = job.algo.strategy(search), torch.tensor([[0.5], [0.5], [0.5], [0.9]])
    for _ in range(2):
        strategy.ask()
        strategy.tell(
            torch.tensor([3, 5, 0, 0.5]).double(),
            Outcome(place, place, place, {"x": place, "y": place}),
        )
    thresholds = strategy.state_dict()["thresholds"]()
    assert thresholds["cell"].tolist() == [5050]
    assert thresholds["value"].item() == pytest.approx(0.9**4 * 1 + (1 - 0.9**4) * 4)


@pytest.mark.parametrize("separable", [False, True])
def test_searches_at_once_go_as_each_alone_and_learn_a_badly_scaled_bowl(separable):
    generator, scales = torch.manual_seed(0), torch.logspace(0, 3, 6).double()
    means = torch.randn(2, 6, generator=generator)
    together, alone = Gaussian(means, 0.5, 12, separable), Gaussian(means[1], 0.5, 12, separable)
    for generation in range(200):
        draws = torch.randn(2, 12, 6, generator=generator)
        for search, own in ((together, draws), (alone, draws[1])):
            search.learn(-(search.sample(own) * scales).square().sum(-1))
        if generation == 20:
            torch.testing.assert_close(together.mean[1], alone.mean)
    assert together.mean.abs().max() < 1e-4


@pytest.mark.parametrize(
    "damage",
    [{"cell": torch.tensor([1, 1])}, {"cell": torch.tensor([0, 35])}, {"genome": torch.zeros(2, 4)},
     {"fitness": torch.tensor([0, torch.nan]).double()}, {"measures": None}],
)  # fmt: skip
def test_a_damaged_archive_is_refused(damage):
    (ours := archive()).record(torch.zeros(2, 3), torch.ones(2).double(), torch.eye(2).double())
    state = stored(ours.state_dict())
    with pytest.raises(BadInput, match="damaged"):
        archive().load_state_dict(state | {"elites": state["elites"] | damage})
