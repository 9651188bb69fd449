"""Keeping the champion's record true, when the rules change and when an engine is wrong."""

import math

import torch

from flappy.analysis.evaluation import judged_courses
from flappy.checks.own import Own
from flappy.config.schema import Config
from flappy.engines import Engine
from flappy.engines.base import plays_users_code
from flappy.engines.judge import THOROUGH_SECONDS
from flappy.games import Courses
from flappy.games.environment import Environment
from flappy.models import Population
from flappy.runs.report import Champion
from flappy.training.objectives.base import Objective

_VALIDATION_COURSES = 256  # that are judged beside the test's
# A whole judging takes a few per cent of the time of this many live steps. Shorter ones come at a
# quarter of that, a sixteenth and so on, so that a wrong engine wastes little of a run.
_STEPS_FOR_A_JUDGING, _FEWEST_STEPS = 2**32, 2**28


class Audit:
    """Each method returns the champion, with a new record if the old one no longer holds."""

    def __init__(self, config: Config, engine: Engine, objective: Objective) -> None:
        self._config, self._engine, self._objective = config, engine, objective
        self._rules = self._known_rules()
        self._judged: tuple[int, object] | None = None

    def after_users_code(self, champion: Champion, generation: int, listener: bool) -> Champion:
        """A listener or a part may have changed anything, so the champion plays its courses again.

        Gymnasium is slow, so that waits until a validation is due. In our own games only a field
        can change, which is noticed anyway; or what a fitness reads, which leaves the score true.
        """
        self._engine.refresh()
        self._judged, config, player = None, self._config, self._player(champion)
        if isinstance(config.game, Environment):
            self._engine.judge(player, Courses.validation(1, generation), config.max_steps)
            anew = self._objective.due(champion, generation)
        elif plays_users_code(config.game, player):
            anew = True
        else:
            own_fitness = listener and isinstance(config.fitness, Own)
            anew = own_fitness and self._objective.due(champion, generation)
        return self._up_to_date(champion, anew)

    def after_a_generation(self, champion: Champion, before: int, live_steps: int) -> Champion:
        """`before` is the run's live steps at its start."""
        passed_a_mark = (before.bit_length() + 1) // 2 < (live_steps.bit_length() + 1) // 2
        if passed_a_mark and live_steps >= _FEWEST_STEPS:
            self._judge(champion, min(1, live_steps / _STEPS_FOR_A_JUDGING))
        return self._up_to_date(champion)

    def in_full(self, champion: Champion, anew: bool, seconds: float = math.inf) -> Champion:
        """Before its figures are reported, or taken from a checkpoint.

        With `anew`, its courses are played again in any case. The judging takes about `seconds`
        at most.
        """
        self._engine.refresh()
        if self._judged != (self._engine.revision, id(champion.genome)):
            self._judge(champion, effort=min(1, seconds / THOROUGH_SECONDS))
            self._judged = self._engine.revision, id(champion.genome)
        return self._up_to_date(champion, anew)

    def _up_to_date(self, champion: Champion, anew: bool = False) -> Champion:
        while anew or self._rules != self._known_rules():  # playing may change the engine again
            self._rules, anew = self._known_rules(), False
            champion = self._objective.validate_anew(champion)
        return champion

    def _known_rules(self) -> tuple[int, str]:
        return self._engine.revision, repr(self._config.game)

    def _judge(self, champion: Champion, effort: float) -> None:
        config = self._config
        count = min(champion.record.courses, _VALIDATION_COURSES)
        parts = (judged_courses(config.test_episodes), Courses.validation(count, config.seed))
        courses = Courses(torch.cat([p.seeds for p in parts]), torch.cat([p.script for p in parts]))
        self._engine.judge(self._player(champion), courses, config.max_steps, effort)

    def _player(self, champion: Champion) -> Population:
        return Population(self._config.network, champion.genome[None])
