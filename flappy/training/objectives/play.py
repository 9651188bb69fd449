"""Learning by playing: fresh courses each generation, until a champion meets the goal."""

import functools
import math
import time
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from flappy.analysis.evaluation import Progress
from flappy.config.schema import Config
from flappy.config.sections import Episodes
from flappy.engines import Engine
from flappy.evolution import own_functions
from flappy.evolution.fitness import FITNESS
from flappy.games import Courses, Goal, Outcome, mistakes
from flappy.games.sides import sides
from flappy.parsing.checked import parse
from flappy.plugins.labels import Own
from flappy.plugins.lines import is_the_users
from flappy.runs.report import Champion
from flappy.system.seeds import derive
from flappy.training.objectives.objective import Objective, Scored
from flappy.training.validation import Validation

REMEMBERED = 256  # checksums of those already tried, since an elite would get the same result
_TIES_EVERY = 8  # generations between a fitness's tries at a champion that no one can outscore
TRAINING_TO_VALIDATION = 8  # episodes, to aim for


class Play(Objective):
    def __init__(self, config: Config, engine: Engine, progress: Progress) -> None:
        super().__init__(config, engine, progress)
        self._validation = Validation(config, engine, progress)
        self._validated: tuple[int, ...] = ()
        self._fewest = min(2, config.episodes) if sides(config.game) else 1  # one for each side
        self._episodes = self._fewest if config.enough_steps else config.episodes  # in the next one
        self.note = self._first_note()

    def _first_note(self) -> str:
        config = self.config
        goal = self._validation.goal if config.target_score == "auto" else Goal()
        if self._validation.own_fitness == "population":
            return "the score chooses the champion, since your fitness goes by others too"
        if goal and goal.win and config.fitness in ("progress", "steps"):
            return "surviving alone won't solve it; try fitness=score"
        return "" if goal else "no goal, so it trains to its budget"

    def score(self, genomes: Tensor, generation: int, favourite: int | None = None) -> Scored:
        scored = self.played(genomes, generation, favourite, self.config.training_steps)
        self.plan_courses(scored.outcome, generation)
        return scored

    def played(
        self, genomes: Tensor, generation: int, favourite: int | None, limit: int | None
    ) -> Scored:
        config = self.config
        steps = min(limit or config.max_steps, config.max_steps)
        began = time.perf_counter()
        outcome = self.play(genomes, generation, steps)
        live_steps, seconds = int(outcome.steps.sum()), time.perf_counter() - began
        mistakes.check_scores(config.game, outcome)
        fitness = self.fitness(outcome, generation)
        return Scored(genomes, outcome, fitness, live_steps, seconds, favourite)

    def fitness(self, outcome: Outcome, generation: int | None = None) -> Tensor:
        """Each individual's, [P]. With no `generation`, it is for a test."""
        chosen = self.config.fitness
        if not isinstance(chosen, Own):
            values = FITNESS[chosen](outcome).double()
        elif generation is None:
            values = own_functions.fitness(chosen, outcome, seed=0)
        else:
            values = self._own_fitness(chosen, outcome, generation)
        return values.cumsum(1)[:, -1] / values.shape[1]  # the mean, summed in one fixed order

    def play(self, genomes: Tensor, generation: int, steps: int) -> Outcome:
        courses = self._courses(generation, steps)
        return self.engine.play(self.config.players(genomes), courses, steps)

    def plan_courses(self, outcome: Outcome, generation: int) -> None:
        """Count the next generation's. If it never varies, that is one, and now and then two."""
        if not (steps := self.config.enough_steps):
            return
        facts = torch.stack([outcome.score.double(), outcome.steps.double()])
        if facts.shape[2] > 1:  # players that all tie may just not have got to what varies
            self._validation.varies = bool(
                (facts != facts[..., :1]).any() or (facts == facts[:, :1]).all()
            )
        enough = steps * outcome.steps.numel() // int(outcome.steps.sum())
        if not self._validation.varies:
            enough = 2 if (generation + 1).bit_count() == 1 else 1
        self._episodes = min(
            max(enough - enough % self._fewest, self._fewest), self.config.episodes
        )

    def _own_fitness(self, code: Own, outcome: Outcome, generation: int) -> Tensor:
        seed = derive(self.config.seed, "fitness", generation)
        values = own_functions.fitness(code, outcome, seed, training=True)
        if values.isnan().any(1).all():
            raise code.fault("returned NaN for every individual")
        self.engine.refresh()  # it may have changed the rules
        self._kind_of_fitness = functools.partial(
            own_functions.fitness_kind, code, outcome, values, seed
        )
        return values

    def _courses(self, generation: int, steps: int) -> Courses:
        return Courses.training(self._episodes, self.config.seed, generation)

    def choose_champion(
        self, scored: Scored, champion: Champion | None, generation: int
    ) -> Champion | None:
        validation, config = self._validation, self.config
        if isinstance(config.fitness, Own) and validation.own_fitness is None:
            champion = self._after_learning_the_fitness(champion)
        due = not champion or self.due(champion, generation)
        count = config.validation.candidates
        new = scored.fittest(count, skip=self._validated) if due else {}
        # Fitness may pass over the very player that the score would choose.
        if due or isinstance(config.fitness, Own):
            to_beat = champion.record.score if champion else -math.inf
            new |= scored.overlooked(count, to_beat, skip=self._validated)
        if config.archive.measures:  # whoever wins may be neither fit nor a top scorer
            new |= scored.winner(skip=self._validated) if validation.goal == Goal(win=True) else {}
        if not new:
            return champion
        candidates = scored.genomes[list(new.values())]
        champion, row, went_on = self._validation.challenge(candidates, champion)
        # If the challenger played further rounds, mark only it: the others may have tied with it.
        judged = [list(new)[row]] if went_on else new
        self._validated = (*judged, *self._validated)[:REMEMBERED]
        return champion

    def _after_learning_the_fitness(self, champion: Champion | None) -> Champion | None:
        self._validation.own_fitness = self._kind_of_fitness()
        if self._validation.score_is_a_cost:
            self._validation.forget_the_goal()
        self.note = self._first_note()
        if champion and self._validation.by_fitness:
            return self.revalidate(champion)
        return champion

    def due(self, champion: Champion, generation: int) -> bool:
        if self._validation.unbeatable(champion):
            return self._validation.by_fitness and generation % _TIES_EVERY == 0
        return self._due(generation)

    def _due(self, generation: int) -> bool:
        """Whether to validate now. The interval grows with the run, and with validation's cost."""
        config = self.config
        tried = config.validation.candidates * self._validation.rounds[0]
        affordable = TRAINING_TO_VALIDATION * tried // (config.population_size * config.episodes)
        most = max(1 + generation // 10, min(generation // 2, affordable))
        every = 1 << (most.bit_length() - 1)  # a power of two, so that it stays for a while
        return generation % min(every, config.validation.every) == 0

    def forget_who_was_tried(self) -> None:
        self._validated = ()

    def revalidate(self, champion: Champion, quick: bool = False) -> Champion:
        stated = is_the_users(self.config.game.solved_when.__module__)
        if stated or self._validation.passed(champion):  # the goal itself may have moved
            self._validation.forget_the_goal()
        if (again := self._validation.revalidate(champion, quick)) is not champion:
            self._validated = ()
        return again

    def reached(self, champion: Champion) -> str | None:
        return "solved" if self._validation.goal and self._validation.passed(champion) else None

    def state_dict(self) -> dict[str, Any]:
        state: dict[str, Any] = {
            "validated": list(self._validated),
            "tallies": self._validation.state(),
        }
        state |= {} if self._validation.varies else {"varies": False}
        return state | {"episodes": self._episodes, "own_fitness": self._validation.own_fitness}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._validated = parse(tuple[int, ...], state.get("validated"), "validated")
        kind = parse(own_functions.FitnessKind | None, state.get("own_fitness"), "own_fitness")
        self._validation.own_fitness = kind
        if self._validation.score_is_a_cost:
            self._validation.forget_the_goal()
        self.note = self._first_note()
        most, self._validation.varies = self.config.episodes, state.get("varies") is not False
        self._episodes = min(parse(Episodes, state.get("episodes", most), "episodes"), most)
        self._validation.load_state(state.get("tallies", []))
