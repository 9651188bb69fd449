import numpy as np
import pytest

from flappy.analysis import ratings

TRUE = np.array([-250.0, -50, 0, 300])


def tournament(games, generator):
    won = np.triu(generator.binomial(games, 1 / (1 + 10 ** ((TRUE - TRUE[:, None]) / 400))), 1)
    return won + np.tril(games - won.T, -1)


def test_the_true_ratings_lie_within_their_intervals_about_as_often_as_promised(monkeypatch):
    monkeypatch.setattr(ratings, "_RESAMPLES", 50)
    generator, inside = np.random.default_rng(0), []
    for won in (tournament(200, generator) for _ in range(40)):
        error = ratings.fitted(won, 200 * (1 - np.eye(4))) - TRUE
        inside += [*(abs(error) < ratings.intervals(won, 0 * won, 200))]
    assert 0.88 < np.mean(inside) < 0.995


def test_a_clean_sweep_has_a_finite_rating_and_draws_change_none():
    swept = ratings.fitted(np.array([[0, 1000], [0, 0]]), 1000 * (1 - np.eye(2)))
    assert swept[0] - swept[1] == pytest.approx(400 * np.log10(1000.5 / 0.5))
    assert ratings.performance(np.zeros((1, 50)), np.array([120.0])) == pytest.approx(120, abs=0.1)
    leads = np.repeat([[1, -1]], [10_000, 1000], 1)
    assert ratings.performance(leads, np.array([100.0])) == pytest.approx(500, abs=0.5)
