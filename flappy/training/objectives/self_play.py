"""Self-play: the opponents are other individuals, and earlier champions from a *hall of fame*.

Everyone meets the same opponents on the same courses, so their fitness can be compared. Individuals
are the newest opponents, and their mutations make them err, so matches go on being won and lost
when the champions only draw. The hall keeps old ways of playing from coming back.
"""

import itertools
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import FiniteFloat
from torch import Tensor

from flappy.analysis import ratings
from flappy.analysis.evaluation import Progress, joined
from flappy.config.schema import Config
from flappy.engines import Engine
from flappy.errors import BadInput
from flappy.evolution.strategy import stored_like
from flappy.games import Courses, Outcome, mistakes, wording
from flappy.networks import Opponent
from flappy.parsing.checked import parse
from flappy.runs.report import Champion, Count, Record
from flappy.system import seeds
from flappy.system.deadline import OutOfTime
from flappy.system.text import counted, number
from flappy.training.objectives.objective import Findings, Scored
from flappy.training.objectives.play import Play

_TRAINING_TO_VALIDATION = 16  # matches, at least; but see `due`
_FEWEST_TRIES = 10  # in each tenfold of generations or so


class Hall(NamedTuple):
    """Champions, the oldest first. The last is the present one."""

    genomes: Tensor  # [H, D], on the CPU
    generations: tuple[int, ...]  # in which they were crowned
    ratings: tuple[float, ...]

    def joined_by(self, genome: Tensor, generation: int, rating: float, size: int) -> "Hall":
        """A full hall loses the one whose neighbours are nearest in time, so it spans the run."""
        generations, rated = np.array([*self.generations, generation]), [*self.ratings, rating]
        kept = np.arange(len(generations))
        if len(kept) > size:
            kept = np.delete(kept, (generations[1:] - np.r_[0, generations[:-2]]).argmin())
        genomes = torch.cat([self.genomes, genome[None]])[kept]
        return Hall(genomes, tuple(generations[kept].tolist()), tuple(rated[n] for n in kept))


class SelfPlay(Play):
    def __init__(self, config: Config, engine: Engine, progress: Progress) -> None:
        super().__init__(config, engine, progress)
        self._settings, self._hall = (
            config.self_play,
            Hall(torch.zeros(0, config.network.size), (), ()),
        )

    def _first_note(self) -> str:
        return ""

    @property
    def measures(self) -> dict[str, float]:  # type: ignore[override]
        return {"rating": self._hall.ratings[-1]}

    def play(self, genomes: Tensor, generation: int, steps: int) -> Outcome:
        """Each opponent gets pairs of courses, and so is met from both sides."""
        config = self.config
        courses, pairs = (
            Courses.training(config.episodes, config.seed, generation),
            config.episodes // 2,
        )
        opponents = self._opponents(genomes, generation, min(self._settings.opponents, pairs))
        ends = [2 * (pairs * n // len(opponents)) for n in range(len(opponents) + 1)]
        shares = (courses[first:last] for first, last in itertools.pairwise(ends))
        matches = zip(opponents, shares, strict=True)
        return joined([self._meet(genomes, other, share, steps) for other, share in matches])

    def _opponents(self, genomes: Tensor, generation: int, count: int) -> list[Tensor]:
        """From the hall, each is drawn as often as it should score against the champion."""
        chance, hall = (
            np.random.default_rng(seeds.derive(self.config.seed, "opponents", generation)),
            self._hall,
        )
        famous = int(count * self._settings.hall_share + chance.random()) if hall.ratings else 0
        chosen = [*genomes[chance.integers(len(genomes), size=count - famous).tolist()]]
        if famous:
            odds = ratings.expected(np.array(hall.ratings) - hall.ratings[-1])
            chosen += hall.genomes[chance.choice(len(odds), famous, p=odds / odds.sum()).tolist()]
        return chosen

    def _meet(self, genomes: Tensor, other: Tensor, courses: Courses, steps: int) -> Outcome:
        config = self.config
        matches = config.players(genomes).against(Opponent("", config.network, other))
        return self.engine.play(matches, courses, steps)

    def _against(self, hall: Tensor, genome: Tensor, courses: Courses) -> tuple[np.ndarray, Record]:
        """A genome's leads [H, E] over these players, and its record."""
        outcome = self._meet(hall, genome, courses, self.config.max_steps)
        mistakes.check_scores(self.config.game, outcome)
        leads, steps = 0 - outcome.score.cpu().numpy().astype(float), outcome.steps.cpu().numpy()
        return leads, Record(leads.size, float(leads.mean()), float(steps.mean()), survival=0)

    def _courses_since(self, crowned: int) -> Courses:
        """Each champion has validation courses of its own, which had no part in choosing it."""
        return Courses.validation(
            self._settings.courses, seeds.derive(self.config.seed, "hall", crowned)
        )

    def choose_champion(
        self, scored: Scored, champion: Champion | None, generation: int
    ) -> Champion | None:
        """A challenger must beat the hall, and by more than the champion does."""
        rows = list(scored.fittest(1).values())
        if not rows or (champion and not self.due(champion, generation)):
            return champion
        challenger, hall = scored.genomes[rows[0]].cpu().clone(), self._hall
        if champion and hall.ratings:
            self.progress("playing the hall of fame")
            courses = self._courses_since(hall.generations[-1])
            if self._against(hall.genomes, challenger, courses)[1].score <= max(
                0, champion.record.score
            ):
                return champion
        return self._crowned(challenger, generation)

    def _crowned(self, genome: Tensor, generation: int) -> Champion:
        """Rate it on new courses, since by those that chose it, luck would lift every rating."""
        hall = self._hall.joined_by(genome, generation, 0, self._settings.hall_size)
        leads, record = self._against(hall.genomes, genome, self._courses_since(generation))
        if earlier := hall.ratings[:-1]:
            rating = ratings.performance(leads[:-1], np.array(earlier))
            hall = hall._replace(ratings=(*earlier, rating))
        self._hall = hall
        return Champion(genome, record)

    def due(self, champion: Champion, generation: int) -> bool:
        """As often as it costs little beside training; and more often while the run is young."""
        config, matches = self.config, len(self._hall.ratings) * self._settings.courses
        cheap = math.ceil(
            _TRAINING_TO_VALIDATION * matches / (config.population_size * config.episodes)
        )
        return generation % min(cheap, 1 + generation // _FEWEST_TRIES) == 0

    def revalidate(self, champion: Champion, quick: bool = False) -> Champion:
        if not (hall := self._hall).ratings:  # the first generation ran out of time
            return champion
        with suppress(OutOfTime):
            _, record = self._against(
                hall.genomes, champion.genome, self._courses_since(hall.generations[-1])
            )
            if record != champion.record:
                return Champion(champion.genome, record)
        return champion

    def reached(self, champion: Champion) -> str | None:
        return None

    def findings(self, champion: Champion) -> Findings:
        if len((hall := self._hall).ratings) < 2:
            return Findings()
        leads, record = self._against(
            hall.genomes[:-1], champion.genome, Courses.test(self._settings.courses)
        )
        result = {"rating": hall.ratings[-1], "lead": record.score, **ratings.shares(leads)}
        line = (
            f"Rating {hall.ratings[-1]:.0f}, where the first champion had 0. Against "
            f"{counted(len(leads), 'earlier champion')} on test courses: mean lead "
            f"{number(record.score)}; {wording.tally(result)}"
        )
        return Findings({"hall_of_fame": result}, (line,))

    def state_dict(self) -> dict[str, Any]:
        genomes, generations, rated = self._hall
        return {"hall": genomes, "crowned": list(generations), "ratings": list(rated)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        generations = parse(tuple[Count, ...], state.get("crowned"), "crowned")
        rated = parse(tuple[FiniteFloat, ...], state.get("ratings"), "ratings")
        if len(generations) != len(rated):
            raise BadInput("its hall of fame is damaged")
        like = torch.zeros(len(rated), self.config.network.size)
        self._hall = Hall(stored_like(state, "hall", like), generations, rated)
