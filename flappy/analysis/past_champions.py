"""The champions that a run has had, from its milestones."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from flappy.analysis.playback import Replay
from flappy.errors import BadInput, notify
from flappy.interop.opening import open_champion
from flappy.networks import Population
from flappy.runs import history, milestones
from flappy.runs.listing import CHAMPION, LAST


class PastChampion(NamedTuple):
    generation: int
    genome: torch.Tensor  # [D]


def at_generation(checkpoint: Path, generation: int) -> PastChampion:
    """The champion after that generation; or, with a note, that of the milestone before it."""

    files, _ = _kept(checkpoint)
    if generation > max(files):
        raise BadInput(f"{checkpoint.parent} has played only {max(files):,} generations")
    nearest = max((g for g in files if g <= generation), default=min(files))
    if nearest != generation:
        kept = ", ".join(map(str, files))
        notify(f"this is the champion of generation {nearest:,}; the run kept those of {kept}")
        generation = nearest
    return PastChampion(generation, _genome(files[nearest]))


def early_middle_late(checkpoint: Path) -> list[PastChampion]:
    """The first, the last, and the one whose validation score is most nearly halfway between."""

    files, scores = _kept(checkpoint)
    first, *between = files
    chosen = [first, *between[-1:]]
    if between := between[:-1]:
        levels = np.array([scores.get(generation, 0) for generation in (*chosen, *between)])
        chosen.insert(1, between[np.abs(levels[2:] - levels[:2].mean()).argmin()])
    return [PastChampion(generation, _genome(files[generation])) for generation in chosen]


def spread_out(checkpoint: Path, most: int) -> list[PastChampion]:
    """Different champions, from the first to the last. Each has its earliest milestone."""

    kept: list[PastChampion] = []
    for generation, file in _kept(checkpoint)[0].items():
        genome = _genome(file)
        if not (kept and torch.equal(genome, kept[-1].genome)):
            kept.append(PastChampion(generation, genome))
    return [kept[n] for n in np.unique(np.linspace(0, len(kept) - 1, most).round().astype(int))]


def _kept(checkpoint: Path) -> tuple[dict[int, Path], dict[int, float]]:
    """The checkpoints and the champion's validation scores, by generation."""

    run = checkpoint.parent
    if checkpoint.name not in (CHAMPION, LAST) or not (files := milestones.kept(run)):
        raise BadInput(f"{checkpoint} has no {milestones.FOLDER}/ of earlier champions beside it")
    past = history.read(run)
    scores = dict(zip(past["generation"].tolist(), past["champion_score"].tolist(), strict=True))
    return dict(sorted((files | {max([*scores, *files]): checkpoint}).items())), scores


def _genome(path: Path) -> torch.Tensor:
    player: Population = open_champion(str(path), check_rules=False)[1]
    return player.genomes[0]


def replays(champions: list[PastChampion], like: Replay) -> list[Replay]:
    """The same course, played by each of these."""

    assert isinstance(like.policy, Population)
    players = (replace(like.policy, genomes=past.genome[None]) for past in champions)
    titles = (f"generation {past.generation:,}" for past in champions)
    return [replace(like, policy=p, title=t) for p, t in zip(players, titles, strict=True)]
