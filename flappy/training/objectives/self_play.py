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
from flappy.plugins.labels import Own
from flappy.runs.report import Champion, Count, Record
from flappy.system import seeds
from flappy.system.deadline import OutOfTime
from flappy.system.text import counted, number
from flappy.training.objectives.objective import Findings, Scored
from flappy.training.objectives.play import TRAINING_TO_VALIDATION, Play

_YOUTH = 10  # the interval between tries is at most this part of the run so far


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
        self._settings = config.self_play
        self._hall = Hall(torch.zeros(0, config.network.size), (), ())
        most = min(config.validation.first, config.validation_episodes // self._settings.hall_size)
        self._courses_each = max(2, most - most % 2)  # against each of the hall, half on each side

    def _first_note(self) -> str:
        has_its_own = isinstance(self.config.fitness, Own)
        return "in self-play the lead chooses the champion, not your fitness" if has_its_own else ""

    @property
    def measures(self) -> dict[str, float]:  # type: ignore[override]
        return {"rating": self._hall.ratings[-1]}

    def play(self, genomes: Tensor, generation: int, steps: int) -> Outcome:
        """Each opponent gets pairs of courses, and so is met from both sides."""
        courses = Courses.training(self.config.episodes, self.config.seed, generation)
        pairs = math.ceil(len(courses) / 2)
        opponents = self._opponents(genomes, generation, min(self._settings.opponents, pairs))
        ends = [2 * (pairs * n // len(opponents)) for n in range(len(opponents) + 1)]
        shares = (courses[first:last] for first, last in itertools.pairwise(ends))
        matches = zip(opponents, shares, strict=True)
        return joined([self._meet(genomes, other, share, steps) for other, share in matches])

    def _opponents(self, genomes: Tensor, generation: int, count: int) -> list[Tensor]:
        """From the hall, each is drawn as often as it should score against the champion."""
        chance = np.random.default_rng(seeds.derive(self.config.seed, "opponents", generation))
        hall = self._hall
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

    def _validation_courses(self, use: str, generation: int) -> Courses:
        """New ones each time, so that no champion stays for its luck on some."""
        seed = seeds.derive(self.config.seed, use, generation)
        return Courses.validation(self._courses_each, seed)

    def choose_champion(
        self, scored: Scored, champion: Champion | None, generation: int
    ) -> Champion | None:
        """A challenger must beat the hall, and clearly outdo the champion in the same matches.

        Against the champion itself it must do no worse, or it could win by preying on the weak.
        """
        if champion and not self.due(champion, generation):
            return champion
        rows = scored.fittest(self.config.validation.candidates).values()
        candidates, hall = [scored.genomes[row].cpu().clone() for row in rows], self._hall.genomes
        if not (champion and candidates and len(hall)):
            return self._crowned(candidates[0], generation) if candidates else champion
        self.progress("playing the hall of fame")
        # Individuals play too. They find flaws that the hall, which has been beaten, does not.
        some = scored.genomes[:: math.ceil(len(scored.genomes) / self._settings.hall_size)]
        others, courses = torch.cat([hall, some.cpu()]), self._validation_courses("try", generation)
        *leads, to_beat = (
            self._against(others, genome, courses)[0] for genome in (*candidates, champion.genome)
        )
        best = int(np.argmax([each.mean() for each in leads]))
        gain = leads[best] - to_beat
        is_clear = gain.mean() > gain.std() / math.sqrt(gain.size)  # by a standard error
        if is_clear and leads[best][: len(hall)].mean() > 0 and gain[len(hall) - 1].sum() >= 0:
            return self._crowned(candidates[best], generation)
        return champion

    def _crowned(self, genome: Tensor, generation: int) -> Champion:
        """Rate it on new courses, since by those that chose it, luck would lift every rating."""
        hall = self._hall.joined_by(genome, generation, 0, self._settings.hall_size)
        courses = self._validation_courses("hall", generation)
        leads, record = self._against(hall.genomes, genome, courses)
        if earlier := hall.ratings[:-1]:
            rating = ratings.performance(leads[:-1], np.array(earlier))
            hall = hall._replace(ratings=(*earlier, rating))
        self._hall = hall
        return Champion(genome, record)

    def due(self, champion: Champion, generation: int) -> bool:
        """As often as it costs little beside training; and more often while the run is young."""
        config = self.config
        others = len(self._hall.ratings) + self._settings.hall_size
        matches = (config.validation.candidates + 1) * others * self._courses_each
        matches *= config.max_steps // config.training_limit
        cheap = TRAINING_TO_VALIDATION * matches // (config.population_size * config.episodes)
        return generation % (1 + min(cheap, generation // _YOUTH)) == 0

    def revalidate(self, champion: Champion, quick: bool = False) -> Champion:
        if not (hall := self._hall).ratings:  # the first generation ran out of time
            return champion
        courses = self._validation_courses("hall", hall.generations[-1])
        with suppress(OutOfTime):
            _, record = self._against(hall.genomes, champion.genome, courses)
            if record != champion.record:
                return Champion(champion.genome, record)
        return champion

    def reached(self, champion: Champion) -> str | None:
        return None

    def findings(self, champion: Champion) -> Findings:
        if len((hall := self._hall).ratings) < 2:
            return Findings()
        courses = Courses.test(self._courses_each)
        try:
            leads, record = self._against(hall.genomes[:-1], champion.genome, courses)
        except OutOfTime:
            return Findings()
        result = {"rating": hall.ratings[-1], "lead": record.score, **ratings.shares(leads)}
        line = (
            f"Rating {hall.ratings[-1]:.0f}, where the first champion had 0. Against "
            f"{counted(len(leads), 'earlier champion')}, on {len(courses):,} test courses each: "
            f"mean lead {number(record.score)}; {wording.tally(result)}"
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
