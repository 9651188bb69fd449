"""Learning by playing: fresh courses each generation, until a champion meets the goal."""

import math
import time
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from flappy.analysis.evaluation import Progress
from flappy.checks.own import Own
from flappy.checks.parsing import parse
from flappy.config.sections import Episodes, PlaySettings
from flappy.engines import Engine
from flappy.evolution import own
from flappy.evolution.fitness import FITNESS
from flappy.evolution.selection import ranking
from flappy.games import Courses, Goal, mistakes
from flappy.models import Population
from flappy.runs.report import Champion
from flappy.system.seeds import derive
from flappy.training.objectives.base import Findings, Scored
from flappy.training.validation import Validation

REMEMBERED = 256  # checksums of those already tried, since an elite would get the same result
_TIES_EVERY = 8  # generations
_TRAINING_TO_VALIDATION = 8  # episodes, to aim for


class Play:
    def __init__(self, config: PlaySettings, engine: Engine, progress: Progress) -> None:
        self._config, self._engine, self._progress = config, engine, progress
        self._validation = Validation(config, engine, progress)
        self._validated: tuple[int, ...] = ()
        self._fitness_to_beat: float | None = None  # in training, once a champion is flawless
        self._episodes = 1 if config.enough_steps else config.episodes  # in the next generation
        goal = self._validation.goal if config.target_score == "auto" else Goal()
        self.note = "" if goal else "no goal, so it trains to its budget"
        if goal and goal.win:
            by_steps = config.fitness in ("progress", "steps")
            self.note = "surviving alone won't solve it" + "; try fitness=score" * by_steps

    def score(self, genomes: Tensor, generation: int, favourite: int | None = None) -> Scored:
        config = self._config
        steps = min(config.training_steps or config.max_steps, config.max_steps)
        courses, began = self._courses(generation, steps), time.perf_counter()
        outcome = self._engine.play(Population(config.network, genomes), courses, steps)
        live_steps, seconds = int(outcome.steps.sum()), time.perf_counter() - began
        mistakes.check_scores(config.game, outcome)
        if config.enough_steps:
            enough = config.enough_steps * outcome.steps.numel() // live_steps
            self._episodes = min(max(enough, 1), config.episodes)

        if isinstance(config.fitness, Own):
            values = own.fitness(
                config.fitness, outcome, derive(config.seed, "fitness", generation)
            )
        else:
            values = FITNESS[config.fitness](outcome).double()
        fitness = values.cumsum(1)[:, -1] / values.shape[1]  # the mean, summed in one fixed order
        return Scored(
            genomes, outcome.score, outcome.survived, fitness, live_steps, seconds, favourite
        )

    def _courses(self, generation: int, steps: int) -> Courses:
        return Courses.training(self._episodes, self._config.seed, generation)

    def choose_champion(
        self, scored: Scored, champion: Champion | None, generation: int
    ) -> Champion | None:
        if champion and self._settled(champion):
            return self._fitter_equal(scored, champion, generation)
        if champion and not self._due(generation):
            return champion
        if not (new := scored.fittest(self._config.validation.candidates, skip=self._validated)):
            return champion
        candidates = scored.genomes[list(new.values())]
        champion, row, went_on = self._validation.challenge(candidates, champion)
        # If the challenger played further rounds, mark only it: the others may have tied with it.
        judged = [list(new)[row]] if went_on else new
        self._validated = (*judged, *self._validated)[:REMEMBERED]
        return champion

    def _settled(self, champion: Champion) -> bool:
        """Whether no one can outscore it."""

        return self._fitness_to_beat is not None or self._validation.unbeatable(champion)

    def _fitter_equal(self, scored: Scored, champion: Champion, generation: int) -> Champion:
        """A user's own fitness may tell flawless players apart, and then the fitter is champion."""

        due = self._fitness_to_beat is None or generation % _TIES_EVERY == 0
        if not (isinstance(self._config.fitness, Own) and due):
            return champion
        row = int(ranking(scored.fitness)[0])
        fitness = float(scored.fitness[row])
        if self._fitness_to_beat is None:  # the champion's own, if it is still in the population
            copies = (scored.genomes.cpu() == champion.genome).all(1).nonzero()
            fitness = float(scored.fitness[int(copies[0])]) if len(copies) else fitness
            self._fitness_to_beat = fitness if math.isfinite(fitness) else None
        elif self._fitness_to_beat < fitness < math.inf and (
            equal := self._validation.flawless(scored.genomes[row].cpu().clone())
        ):
            self._fitness_to_beat = fitness
            return equal
        return champion

    def _due(self, generation: int) -> bool:
        """Often at first, so that a short run loses few generations; less so if that is costly."""
        config = self._config
        tried = config.validation.candidates * self._validation.rounds[0]
        affordable = _TRAINING_TO_VALIDATION * tried // (config.population_size * config.episodes)
        most = max(1 + generation // 10, min(generation // 2, affordable))
        every = 1 << (most.bit_length() - 1)  # a power of two, so that it stays for a while
        return generation % min(every, config.validation.every) == 0

    def revalidate(self, champion: Champion) -> Champion:
        self._validated, self._fitness_to_beat = (), None
        return self._validation.extend(champion)

    def reached(self, champion: Champion) -> str | None:
        return "solved" if self._validation.goal and self._validation.passed(champion) else None

    def findings(self, champion: Champion) -> Findings:
        return Findings()

    def state_dict(self) -> dict[str, Any]:
        state = {"validated": list(self._validated), "tallies": self._validation.state()}
        return state | {"episodes": self._episodes, "fitness_to_beat": self._fitness_to_beat}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._validated = parse(tuple[int, ...], state.get("validated"), "validated")
        self._fitness_to_beat = parse(float | None, state.get("fitness_to_beat"), "fitness_to_beat")
        most = self._config.episodes
        self._episodes = min(parse(Episodes, state.get("episodes", most), "episodes"), most)
        self._validation.load_state(state.get("tallies", []))
