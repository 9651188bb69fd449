import functools
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from conftest import ROOT
from torch import nn

from flappy.plugins.fingerprints import fingerprint


class Scaled(nn.Module):
    def __init__(self, value):
        super().__init__()
        self.layer, self.value = nn.Linear(2, 1), value


def reading(value):
    return lambda outcome: [value for _ in outcome]


def through_a_global(value):
    return eval("lambda outcome: [cost for _ in outcome]", {"cost": value, "__name__": "__main__"})


WAYS = [
    reading,
    through_a_global,
    lambda value: functools.partial(max, key=value),
    lambda value: nn.Sequential(nn.Tanh(), Scaled(value)),
    lambda value: type("Strategy", (), {"rate": value}),
]
PAIRS = [
    lambda n: n, lambda n: [n], lambda n: {"cost": (1, n)}, lambda n: {n}, lambda n: np.full(2, n),
    lambda n: torch.tensor(n), lambda n: SimpleNamespace(cost=n), lambda n: reading(n),
    lambda n: (torch.relu, torch.sin)[n], lambda n: nn.LeakyReLU(n), lambda n: nn.Linear(1, n + 1),
]  # fmt: skip


@pytest.mark.parametrize("way", WAYS)
def test_code_that_reaches_other_values_has_another_fingerprint(way):
    for make in PAIRS:
        first, again, other = (fingerprint(way(make(n))) for n in (0, 0, 1))
        assert first == again != other


def test_it_is_the_same_in_another_process_and_ends_in_a_circle():
    code = "from flappy.plugins.fingerprints import fingerprint as f\n"
    code += "circle = [{'a', 'b', 'c'}]; circle.append(circle); print(f(lambda: circle))"
    command = [sys.executable, "-c", code]
    outs = {subprocess.check_output(command, cwd=ROOT, env={"PYTHONHASHSEED": s}) for s in "12"}
    assert len(outs) == 1
