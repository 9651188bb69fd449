import numpy as np
import pytest
from scipy import stats

from flappy.analysis.significance import difference


@pytest.mark.parametrize(("size", "tolerance"), [(3, 1e-9), (6, 1e-9), (9, 0.01)])
def test_the_permutation_test_is_scipys(size, tolerance):
    a, b = np.random.default_rng(size).normal([[0.8], [0]], 1, (2, size))

    def gap(x, y, axis):
        return x.mean(axis) - y.mean(axis)

    exact = stats.permutation_test((a, b), gap, vectorized=True, n_resamples=np.inf)
    assert difference(a, b).p == pytest.approx(exact.pvalue, abs=tolerance)


def test_three_seeds_can_never_be_sure_and_equal_runs_show_nothing():
    assert difference([9, 9, 9], [1, 1, 2])[1:] == (0.1, 0.1)
    assert difference([9, 9, 9, 9], [1, 1, 2, 1]).p == pytest.approx(2 / 70)
    assert difference([0.1] * 10, [0.1] * 10).p == 1
