import numpy as np
import pytest
import torch
from conftest import config

from flappy.analysis.evaluation import Evaluation
from flappy.analysis.significance import interval
from flappy.games import Courses, Outcome


@pytest.mark.parametrize(("count", "t"), [(2, 12.706), (12, 2.201), (31, 2.042), (1001, 1.962)])
def test_intervals_are_students(count, t):
    values = np.arange(count)
    assert interval(values) == pytest.approx(t * values.std(ddof=1) / count**0.5, rel=1e-3)


def wilson_interval(survivors, games):
    cause = (torch.arange(games)[None] >= survivors).int()
    outcome = Outcome(cause, cause, cause, {})
    return Evaluation(config().game, Courses.test(games), outcome).survival_interval()


def test_wilson_intervals():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson_interval(1000, 1000) == (pytest.approx(0.99617, abs=1e-5), 1)
    assert wilson_interval(0, 20) == (0, pytest.approx(0.1611, abs=1e-4))
