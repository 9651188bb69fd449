"""Choosing a champion on validation courses."""

import functools
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from pydantic import FiniteFloat
from torch import Tensor

from flappy.analysis.evaluation import Progress, play_in_parts
from flappy.checks.errors import BadInput
from flappy.checks.parsing import parse
from flappy.config.sections import PlaySettings
from flappy.engines import Engine
from flappy.games import WON, Courses, Goal
from flappy.games.originals import flag_holds
from flappy.models import Population
from flappy.runs.report import Champion, Record
from flappy.system.seeds import checksum

_GROWTH = 4
_ROUNDS_FOR_A_TIE = 3  # all of them would take longer than the training in between


class Tally(NamedTuple):
    """Sums over some courses. On the same courses, the greater tally is the better player."""

    score: float  # an int, if the game's scores are
    won: int
    pace: int  # steps survived, negated in a won episode so that a quicker win ranks higher
    steps: int
    survived: int
    courses: int


class Validation:
    """Rounds of ever more courses, such as 64, 256 and 1,024, each including those before.

    A candidate goes on to the next round while it is on target, so a weak one costs little, and
    only one that has passed every round ends a run. It replaces the champion only by doing better
    on the same courses.
    """

    def __init__(self, config: PlaySettings, engine: Engine, progress: Progress) -> None:
        self._config, self._engine, self._progress = config, engine, progress
        self._courses = Courses.validation(config.validation_episodes, config.seed)
        self.rounds = [min(config.validation.first, len(self._courses))]
        while self.rounds[-1] < len(self._courses):
            self.rounds.append(min(_GROWTH * self.rounds[-1], len(self._courses)))
        self._survivors_tie = flag_holds(config.game, "survivors_tie")
        self._tallies: dict[int, list[Tally]] = {}  # by genome's checksum, after each round

    @functools.cached_property
    def goal(self) -> Goal | None:
        config = self._config
        if config.target_score != "auto":
            return None if config.target_score is None else Goal(config.target_score)
        goal = config.game.solved_when(config.max_steps)
        if not isinstance(goal, Goal | None):
            raise BadInput(f"{config.game.name}'s `solved_when` must return a Goal or None")
        return goal

    def challenge(
        self, candidates: Tensor, champion: Champion | None
    ) -> tuple[Champion, int, bool]:
        """Set the best of the genomes [N, D] against the champion.

        Returns the winner, the challenger's row, and whether it played more than the first round.
        """
        firsts = self._play(candidates, 0)
        row = firsts.index(max(firsts))
        challenger, level = candidates[row].cpu().clone(), 0
        self._tallies.setdefault(checksum(challenger), [firsts[row]])
        to_match = self._level(champion) if champion else 0
        while self._goes_on(challenger, level) or (
            champion and level < to_match and self._beats(challenger, champion.genome, level)
        ):
            level += 1
        # A champion that has died can't match one that survives every course, and needn't try.
        perfect = (
            self.goal and self.goal.survive and self._on_target(self._tally(challenger, level))
        )
        if (
            champion is None
            or (perfect and champion.record.survival < 1)
            or (level >= to_match and self._beats(challenger, champion.genome, level))
        ):
            winner = self._complete(challenger, level)
        else:
            winner = self.extend(champion, level)
        key = checksum(winner.genome)
        self._tallies = {key: self._tallies.get(key, [])}
        return winner, row, level > 0

    def extend(self, champion: Champion, level: int = 0) -> Champion:
        """The same champion, after at least this round, and as many more as it qualifies for."""
        record = self._complete(champion.genome, max(level, self._level(champion))).record
        return Champion(champion.genome, replace(record, proved=champion.record.proved))

    def passed(self, champion: Champion) -> bool:
        last = len(self.rounds) - 1
        return self._level(champion) == last and self._on_target(self._tally(champion.genome, last))

    def unbeatable(self, champion: Champion) -> bool:
        flawless = champion.record.survival == 1 and self._survivors_tie
        return flawless and champion.record.courses == len(self._courses)

    def flawless(self, genome: Tensor) -> Champion | None:
        """The genome [D] as champion, if it survives every course of the first few rounds."""

        before = dict(self._tallies)
        for level in range(min(len(self.rounds), _ROUNDS_FOR_A_TIE)):
            if (tally := self._tally(genome, level)).survived < tally.courses:
                self._tallies = before
                return None
        self._tallies = {checksum(genome): self._tallies[checksum(genome)]}
        return self._crowned(genome, level)

    def _complete(self, genome: Tensor, level: int) -> Champion:
        while self._goes_on(genome, level):
            level += 1
        return self._crowned(genome, level)

    def _crowned(self, genome: Tensor, level: int) -> Champion:
        tally = self._tally(genome, level)
        count = tally.courses
        record = Record(count, tally.score / count, tally.steps / count, tally.survived / count)
        return Champion(genome, record)

    def _level(self, champion: Champion) -> int:
        return sum(courses < champion.record.courses for courses in self.rounds[:-1])

    def _goes_on(self, genome: Tensor, level: int) -> bool:
        tally = self._tally(genome, level)
        flawless = tally.survived == tally.courses and self._survivors_tie
        return level + 1 < len(self.rounds) and (flawless or self._on_target(tally))

    def _beats(self, genome: Tensor, other: Tensor, level: int) -> bool:
        mine, theirs = self._tally(genome, level), self._tally(other, level)
        return (self._on_target(mine), mine) > (self._on_target(theirs), theirs)

    def _on_target(self, tally: Tally) -> bool:
        return (
            self.goal is not None
            and tally.score / tally.courses >= self.goal.score
            and (tally.survived == tally.courses or not self.goal.survive)
            and (tally.won == tally.courses or not self.goal.win)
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
            Population(self._config.network, genomes),
            self._courses[first:last],
            self._config.max_steps,
            lambda done: self._progress(f"validating: {first + done:,} of {last:,} courses"),
        )
        won, steps = outcome.cause == WON, outcome.steps
        score = outcome.score.double() if outcome.score.is_floating_point() else outcome.score
        facts = (score, won, torch.where(won, -steps, steps), steps, outcome.survived)
        # NumPy's sums of floats don't depend on the thread count.
        sums = zip(*(fact.cpu().numpy().sum(1).tolist() for fact in facts), strict=True)
        return [Tally._make([*values, last - first]) for values in sums]

    def state(self) -> list[list[float]]:
        return [[key, *tally] for key, tallies in self._tallies.items() for tally in tallies]

    def load_state(self, state: Any) -> None:
        for key, *sums in filter(
            None, parse(tuple[tuple[int | FiniteFloat, ...], ...], state, "tallies")
        ):
            if len(sums) != len(Tally._fields) or sums[-1] < 1:
                raise BadInput("its tallies are damaged")
            self._tallies.setdefault(key, []).append(Tally(*sums))
