"""Let pyribs fill an archive of its own, with our maze as its game: pip install ribs"""

import numpy as np
from ribs.archives import GridArchive
from ribs.emitters import IsoLineEmitter
from ribs.schedulers import Scheduler

import flappy

arena = flappy.Arena(flappy.configure(game="maze"))
archive = GridArchive(solution_dim=arena.size, dims=[100, 100], ranges=[(0, 1), (0, 1)], seed=0)
emitter = IsoLineEmitter(archive, iso_sigma=0.2, x0=np.zeros(arena.size), batch_size=1000, seed=0)
scheduler = Scheduler(archive, [emitter])
for _ in range(200):
    outcome = arena.play(scheduler.ask())  # each of its tensors is [genomes, courses]
    measures = np.stack([outcome.counters[name].mean(1) for name in ("x", "y")], axis=1)
    scheduler.tell(outcome.score.mean(1), measures)

print(f"coverage {archive.stats.coverage:.1%}")
