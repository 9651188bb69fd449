"""One player on test courses."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from flappy.analysis import ratings
from flappy.engines import Engine
from flappy.games import ALIVE, Courses, Game, Outcome, mistakes, wording
from flappy.games.interfaces import Forensic, Measure, offered
from flappy.networks import Policy
from flappy.system import deadline

MOST_ADDED_COURSES = 20_000  # for episodes that are short
_STEPS_A_PART, _FEWEST_IN_A_PART = 2**28, 512
_ENOUGH_ALIKE = 100  # courses that all end the same, after which none is added
_FIRST_IN_A_HURRY, _GROWTH = 16, 8

Progress = Callable[[str], None]  # is told what is going on


class Circumstance(NamedTuple):
    measure: Measure
    deaths: dict[float, int]  # by the measure's value
    explanation: str


@dataclass(frozen=True)
class Evaluation:
    game: Game
    courses: Courses
    outcome: Outcome  # [1, E], on the CPU
    opponent: str | None = None  # its name, in a game of two

    def summary(self) -> dict[str, Any]:
        scores, episodes = self.outcome.score[0].tolist(), len(self.courses)
        low, high = min(scores), max(scores)
        mean = float(min(max(sum(scores) / episodes, low), high))  # a long sum may round past them
        result: dict[str, Any] = {"episodes": episodes, "mean": mean, "min": low, "max": high}
        if self.opponent is not None:
            return result | ratings.shares(self.outcome.score.numpy())
        if not wording.has_survival(self.game):
            return result
        cause = self.outcome.cause[0].clamp(min=ALIVE)  # a win is no death
        alive, *deaths = cause.bincount(minlength=len(self.game.causes) + 1).tolist()
        by_cause = dict(zip(self.game.causes, deaths, strict=True))
        return result | {"survival": alive / episodes, "deaths": by_cause}

    def survival_interval(self) -> tuple[float, float]:
        """A 95% Wilson interval for the share that survives, which holds at 0% and 100% too."""
        from scipy import stats  # slow to import

        test = stats.binomtest(int(self.outcome.survived.sum()), len(self.courses))
        low, high = test.proportion_ci(method="wilson")
        return float(low), float(high)

    def worst_seed(self) -> int:
        """The course with the lowest score; among equals, the one with the earliest death."""
        score, outcome = self.outcome.score[0], self.outcome
        lasted = (outcome.steps + outcome.survived)[0].double()
        return int(self.courses.seeds[lasted.masked_fill(score > score.min(), math.inf).argmin()])

    def circumstances(self) -> dict[str, Circumstance]:
        """Deaths grouped by each of the game's measures."""

        def group(measure: Measure) -> Circumstance:
            values = measure.values[~self.outcome.survived & ~measure.values.isnan()]
            kinds, counts = torch.unique(values, return_counts=True)
            deaths = dict(zip(kinds.tolist(), counts.tolist(), strict=True))
            return Circumstance(measure, deaths, measure.explain(values))

        game = offered(self.game, Forensic)
        measures = game.death_circumstances(self.courses, self.outcome) if game else {}
        return {name: group(measure) for name, measure in measures.items()}

    def forensics(self) -> dict[str, Any]:
        grouped = {
            f"deaths_by_{name}": {measure.label(v).lstrip("+"): n for v, n in deaths.items()}
            for name, (measure, deaths, _) in self.circumstances().items()
        }
        result: dict[str, Any] = {"worst_seed": self.worst_seed(), **grouped}
        result["counters"] = {k: float(v.double().mean()) for k, v in self.outcome.counters.items()}
        if wording.has_survival(self.game):
            return {"survival_interval": list(self.survival_interval()), **result}
        return result


def evaluate(
    engine: Engine,
    policy: Policy,
    episodes: int,
    max_steps: int,
    seed: int = 0,
    progress: Progress = lambda activity: None,
    steps: int | None = None,
) -> Evaluation:
    """Play one individual on test courses `seed` to `seed` + `episodes` − 1.

    The engine is judged first. While its episodes are too short to come near `steps` in all, it
    plays further courses.
    """
    progress("checking the engine")
    engine.judge(policy, judged_courses(episodes, seed, steps), max_steps)
    return play_the_test(engine, policy, episodes, max_steps, seed, progress, steps)


def judged_courses(episodes: int, seed: int, steps: int | None) -> Courses:
    """All that a test may come to play. The judge takes as many as it has time for."""
    return Courses.test(max(episodes, MOST_ADDED_COURSES if steps else 0), seed)


def play_the_test(
    engine: Engine,
    policy: Policy,
    episodes: int,
    max_steps: int,
    seed: int,
    progress: Progress,
    steps: int | None,
) -> Evaluation:
    """`evaluate`, once the engine has been judged. At a deadline, it keeps the finished courses."""
    # On the tensor engine, a few courses take nearly as long as many.
    hurried = deadline.end() < math.inf and engine.name != "tensor"
    parts, done = list[Outcome](), 0

    def played(more: int) -> None:
        progress(f"testing: {done + more:,} of {episodes:,} courses")

    while done < episodes:
        count = min(episodes, max(_FIRST_IN_A_HURRY, _GROWTH * done)) if hurried else episodes
        courses = Courses.test(count - done, seed + done)
        try:
            parts.append(play_in_parts(engine, policy, courses, max_steps, played))
        except deadline.OutOfTime:
            if not parts:
                raise
            break
        done, total = count, sum(int(part.steps.sum()) for part in parts)
        if steps and done == episodes and is_short(total, steps) and not _never_varies(parts):
            episodes = min(_GROWTH * done, done * steps // max(1, total), MOST_ADDED_COURSES)
    outcome, opponent = joined(parts).map(Tensor.cpu), getattr(policy, "opponent_name", None)
    return Evaluation(engine.game, Courses.test(done, seed), outcome, opponent)


def _never_varies(parts: list[Outcome]) -> bool:
    whole = joined(parts)
    alike = all((facts == facts[0, 0]).all() for facts in (whole.score, whole.steps))
    return alike and whole.score.numel() >= _ENOUGH_ALIKE


def is_short(steps: int, wanted: int | None) -> bool:
    """Whether so many steps are few enough for more courses to be played."""
    return wanted is not None and 2 * steps < wanted


def play_in_parts(
    engine: Engine, policy: Policy, courses: Courses, max_steps: int, played: Callable[[int], None]
) -> Outcome:
    """Play as `engine.play` does, and call `played(courses so far)` now and then."""
    size, parts = max(_FEWEST_IN_A_PART, _STEPS_A_PART // max_steps), []
    for first in range(0, len(courses), size):
        played(first)
        parts.append(engine.play(policy, courses[first : first + size], max_steps))
        mistakes.check_scores(engine.game, parts[-1])
    return joined(parts)


def joined(parts: list[Outcome]) -> Outcome:
    """The same players' outcomes on several sets of courses, as one."""
    columns = zip(*(part.tensors() for part in parts), strict=True)
    return parts[0].with_tensors([torch.cat(values, dim=1) for values in columns])
