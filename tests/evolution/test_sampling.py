import pytest
from conftest import SMALL, config

from flappy.training.loop import Trainer


@pytest.mark.parametrize("algo", ["ga", "es"])
def test_a_large_population_is_all_different(algo):
    trainer = Trainer(config(*SMALL, f"algo={algo}", "population_size=50000"))
    assert len(trainer.restarts.strategy.ask().unique(dim=0)) == 50_000
