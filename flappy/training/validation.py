"""Choosing a champion on validation courses."""

import functools
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from pydantic import FiniteFloat
from torch import Tensor

from flappy.analysis.evaluation import MOST_ADDED_COURSES, Progress, is_short, play_in_parts
from flappy.config.schema import Config
from flappy.engines import Engine
from flappy.errors import BadInput
from flappy.evolution import own_functions
from flappy.games import WON, Courses, Game, Goal, Outcome
from flappy.parsing.checked import parse
from flappy.plugins.labels import Own
from flappy.runs.report import Champion, Record
from flappy.system.deadline import OutOfTime
from flappy.system.seeds import checksum, derive

_GROWTH = 4
_CHEAP_ROUND = 10  # so many cheap rounds come to well under `validation_steps`
_EARLY_ROUNDS = 3  # enough to notice a change, or for a goal that only ranks and ends no run
_FAIR_COURSES = 50
_LARGEST_FITNESS = 1e200  # a checkpoint holds no infinity


class Tally(NamedTuple):
    """Sums over some courses. On the same courses, the greater tally is the better player."""

    score: float  # an int, if the game's scores are
    won: int
    pace: int  # steps survived, negated in a won episode so that a quicker win ranks higher
    steps: int
    survived: int
    courses: int
    fitness: float = 0  # a user's own, if it chooses the champion; it then counts first


class Validation:
    """Rounds of ever more courses, such as 64, 256 and 1,024, each including those before.

    A candidate goes on to the next round while it is on target, so a weak one costs little, and
    only one that has passed every round ends a run. It replaces the champion only by doing better
    on the same courses. With `validation_steps`, short episodes get further rounds.
    """

    def __init__(self, config: Config, engine: Engine, progress: Progress) -> None:
        self._config, self._engine, self._progress = config, engine, progress
        self.rounds = [min(config.validation.first, config.validation_episodes)]
        while self.rounds[-1] < config.validation_episodes:
            self.rounds.append(min(_GROWTH * self.rounds[-1], config.validation_episodes))
        self._last = len(self.rounds) - 1  # the level at which every course has been played
        while config.validation_steps and _GROWTH * self.rounds[-1] <= MOST_ADDED_COURSES:
            self.rounds.append(_GROWTH * self.rounds[-1])
        self._courses = Courses.validation(self.rounds[-1], config.seed)
        self._survivors_tie = getattr(config.game, "survivors_tie", False)
        self._tallies: dict[int, list[Tally]] = {}  # by genome's checksum, after each round
        self.own_fitness: own_functions.FitnessKind | None = None  # None until that is known
        self.varies = True  # False while all the training courses end alike

    @property
    def by_fitness(self) -> bool:
        return self.own_fitness not in (None, "population")

    @property
    def score_is_a_cost(self) -> bool:
        return self.own_fitness in ("individual cost", "population cost")

    @property
    def goal(self) -> Goal | None:
        """What ends the run."""
        if self._config.target_score == "auto":
            return self._games_goal
        return None if self._config.target_score is None else Goal(self._config.target_score)

    @functools.cached_property
    def _games_goal(self) -> Goal | None:
        game = self._config.game
        if self.score_is_a_cost and type(game).solved_when is Game.solved_when:
            return None  # that guess at a goal takes a high score to be good
        if not isinstance(goal := game.solved_when(self._config.max_steps), Goal | None):
            raise BadInput(f"{game.name}'s `solved_when` must return a Goal or None")
        return goal

    def forget_the_goal(self) -> None:
        vars(self).pop("_games_goal", None)

    def challenge(
        self, candidates: Tensor, champion: Champion | None
    ) -> tuple[Champion, int, bool]:
        """Set the best of the genomes [N, D] against the champion.

        Returns the winner, the challenger's row, and whether it played more than the first round.
        """
        firsts = self._play(candidates, 0)
        row = firsts.index(max(firsts, key=self._merit))
        challenger = candidates[row].cpu().clone()
        rounds = self._tallies.setdefault(checksum(challenger), [firsts[row]])
        try:
            winner = self._contest(challenger, champion)
        except OutOfTime:  # it is kept if it leads on all of the champion's courses
            level = len(self._tallies.get(checksum(champion.genome), ())) - 1 if champion else 0
            if champion and not (
                0 <= level < len(rounds) and self._beats(challenger, champion.genome, level)
            ):
                raise
            winner = self._crowned(challenger, len(rounds) - 1)
        went_on, key = len(rounds) > 1, checksum(winner.genome)
        self._tallies = {key: self._tallies.get(key, [])}
        # The tensor engine rounds continuous actions by the batch's shape, and a replay has one.
        rounds_by_batch = self._engine.name == "tensor" and self._config.game.action_bounds
        if winner.genome is challenger and len(candidates) > 1 and rounds_by_batch:
            winner = self.revalidate(winner)
        return winner, row, went_on

    def _contest(self, challenger: Tensor, champion: Champion | None) -> Champion:
        if champion is None:
            return self._complete(challenger, 0)
        level = 0
        while self._climbs(challenger, champion, level):
            level += 1
        # A champion that has died can't match one that survives every course, and needn't try.
        perfect = (
            self._aim and self._aim.survive and self._on_target(self._tally(challenger, level))
        )
        matched = level >= self._level(champion) or self._has_played_all(challenger, level)
        if (perfect and champion.record.survival < 1) or (
            matched and self._beats(challenger, champion.genome, level)
        ):
            return self._complete(challenger, level)
        return self._extended(champion, level)

    def _climbs(self, challenger: Tensor, champion: Champion, level: int) -> bool:
        """Whether the challenger plays another round."""
        to_match = self._level(champion)
        if self._has_played_all(challenger, level):
            return False
        if level >= self._last:
            # A lead on few short episodes is mostly luck, and the champion was chosen for its luck
            # on these very ones. So while the added rounds are cheap, it need not lead.
            steps = self._tally(challenger, level).steps
            cheap = is_short(_CHEAP_ROUND * steps, self._config.validation_steps)
            return (cheap and level < to_match) or self._beats(challenger, champion.genome, level)
        # Once a champion has met the goal, only a fitter one is worth the further rounds.
        must_lead = self.by_fitness and self._on_target(self._tally(champion.genome, to_match))
        if self._goes_on(challenger, level) and not must_lead:
            return True
        return level < to_match and self._beats(challenger, champion.genome, level)

    def _extended(self, champion: Champion, level: int = 0) -> Champion:
        """The same champion, after at least this round, and as many more as it qualifies for."""
        record = self._complete(champion.genome, max(level, self._level(champion))).record
        return Champion(champion.genome, replace(record, proved=champion.record.proved))

    def revalidate(self, champion: Champion, quick: bool = False) -> Champion:
        """Play the champion's courses again, and give it a new record if the results differ.

        With `quick`, the first few rounds stand for the rest, as long as they end the same.
        """
        genome, level, key = champion.genome, self._level(champion), checksum(champion.genome)
        before, self._tallies = self._tallies.get(key, [])[: level + 1], {}
        with suppress(OutOfTime):
            early = _EARLY_ROUNDS - 1
            if quick and len(before) > early and self._tally(genome, early) == before[early]:
                self._tallies[key] = before
            record = replace(self._crowned(genome, level).record, proved=champion.record.proved)
            if record != champion.record or before not in ([], self._tallies[key]):
                self.forget_the_goal()
                return self._complete(genome, 0)
            return self._extended(champion) if self._goes_on(genome, level) else champion
        return self._so_far(champion)

    def passed(self, champion: Champion) -> bool:
        genome, level = champion.genome, self._level(champion)
        if level < self._last or not champion.record.courses:
            return False
        return self._has_played_all(genome, level) and self._on_target(self._tally(genome, level))

    def unbeatable(self, champion: Champion) -> bool:
        """Whether no one can outscore it."""
        flawless = champion.record.survival == 1 and self._survivors_tie
        return flawless and champion.record.courses >= self.rounds[self._last]

    def _complete(self, genome: Tensor, level: int) -> Champion:
        while self._goes_on(genome, level):
            level += 1
        return self._crowned(genome, level)

    def _so_far(self, champion: Champion) -> Champion:
        """With a record of the rounds that it has finished, which may be none."""
        if rounds := self._tallies.get(checksum(champion.genome)):
            return self._crowned(champion.genome, len(rounds) - 1)
        return Champion(champion.genome, replace(champion.record, courses=0, proved=False))

    def _crowned(self, genome: Tensor, level: int) -> Champion:
        tally = self._tally(genome, level)
        count = tally.courses
        record = Record(count, tally.score / count, tally.steps / count, tally.survived / count)
        return Champion(genome, record)

    def _level(self, champion: Champion) -> int:
        return sum(courses < champion.record.courses for courses in self.rounds[:-1])

    def _has_played_all(self, genome: Tensor, level: int) -> bool:
        if not (self.varies and self._last <= level < len(self.rounds) - 1):
            return level >= self._last
        # Validation comes often, so past a fair number of courses it aims for a fifth of the steps.
        tally = self._tally(genome, level)
        weight = 1 if tally.courses < _FAIR_COURSES else 5
        return not is_short(weight * tally.steps, self._config.validation_steps)

    def _goes_on(self, genome: Tensor, level: int) -> bool:
        if level >= self._last:
            return not self._has_played_all(genome, level)
        tally = self._tally(genome, level)
        if tally.survived == tally.courses and self._survivors_tie:
            return True
        return self._on_target(tally) and (self.goal is not None or level + 1 < _EARLY_ROUNDS)

    def _beats(self, genome: Tensor, other: Tensor, level: int) -> bool:
        return self._merit(self._tally(genome, level)) > self._merit(self._tally(other, level))

    def _merit(self, tally: Tally) -> tuple[bool, float, Tally]:
        return self._on_target(tally), tally.fitness, tally

    @property
    def _aim(self) -> Goal | None:
        """What a champion is chosen by first. The game's goal comes before a user's fitness."""
        return self.goal or (self._games_goal if self.by_fitness else None)

    def _on_target(self, tally: Tally) -> bool:
        return (
            (aim := self._aim) is not None
            and tally.score / tally.courses >= aim.score
            and (tally.survived == tally.courses or not aim.survive)
            and (tally.won == tally.courses or not aim.win)
        )

    def _tally(self, genome: Tensor, level: int) -> Tally:
        """Sum the rounds up to this one, playing those that the genome hasn't yet."""
        tallies = self._tallies.setdefault(checksum(genome), [])
        while len(tallies) <= level:
            (more,) = self._play(genome[None], len(tallies))
            tallies.append(Tally(*map(sum, zip(more, *tallies[-1:], strict=True))))
        return tallies[level]

    def _play(self, genomes: Tensor, level: int) -> list[Tally]:
        """Play the courses that this round adds."""
        first, last = [0, *self.rounds][level : level + 2]
        outcome = play_in_parts(
            self._engine,
            self._config.players(genomes),
            self._courses[first:last],
            self._config.max_steps,
            lambda done: self._progress(f"validating: {first + done:,} of {last:,} courses"),
        )
        won, steps = outcome.cause == WON, outcome.steps
        score = outcome.score.double() if outcome.score.is_floating_point() else outcome.score
        facts = [score, won, torch.where(won, -steps, steps), steps, outcome.survived]
        facts += [torch.ones_like(steps), self._fitness(outcome, level)]
        # NumPy's sums of floats don't depend on the thread count.
        sums = zip(*(fact.cpu().numpy().sum(1).tolist() for fact in facts), strict=True)
        return list(map(Tally._make, sums))

    def _fitness(self, outcome: Outcome, level: int) -> Tensor:
        """For each episode [N, E]; zeros unless a user's fitness chooses the champion."""
        if not (self.by_fitness and isinstance(code := self._config.fitness, Own)):
            return torch.zeros_like(outcome.steps)
        if self.own_fitness == "population cost":  # it means nothing without the others
            return -outcome.score.double()
        values = own_functions.fitness(
            code, outcome, derive(self._config.seed, "validation fitness", level)
        )
        finite = values.nan_to_num(-_LARGEST_FITNESS).clamp(-_LARGEST_FITNESS, _LARGEST_FITNESS)
        return finite.expand_as(outcome.steps)

    def state(self) -> list[list[float]]:
        return [[key, *tally] for key, tallies in self._tallies.items() for tally in tallies]

    def load_state(self, state: Any) -> None:
        for row in parse(tuple[tuple[int | FiniteFloat, ...], ...], state, "tallies"):
            # A row is a checksum and a tally, whose fitness format 1 may leave out.
            if len(row) - len(Tally._fields) not in (0, 1) or Tally(*row[1:]).courses < 1:
                raise BadInput("its tallies are damaged")
            self._tallies.setdefault(row[0], []).append(Tally(*row[1:]))
