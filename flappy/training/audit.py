"""Keeping the champion's record true, when the rules change and when an engine is wrong."""

import functools
import math
from contextlib import suppress

import torch

from flappy.analysis.evaluation import judged_courses
from flappy.config.schema import Config
from flappy.engines import Engine, PythonGame
from flappy.engines.engine import plays_users_code
from flappy.engines.judge import THOROUGH_SECONDS
from flappy.games import Courses, Game
from flappy.networks import Population
from flappy.parsing.checked import parse
from flappy.parsing.plain import dump
from flappy.plugins.labels import Own
from flappy.runs.report import Champion
from flappy.system.deadline import OutOfTime
from flappy.training.objectives.objective import Objective

_FEWEST_VALIDATION_COURSES, _VALIDATION_STEPS = 256, 100_000  # judged beside the test's
# A whole judging takes a few per cent of the time of this many live steps. Shorter ones come at a
# quarter of that, a sixteenth and so on, so that a wrong engine wastes little of a run.
_STEPS_FOR_A_JUDGING, _FEWEST_STEPS = 2**32, 2**28


class Audit:
    """Each method returns the champion, with a new record if the old one no longer holds."""

    def __init__(self, config: Config, engine: Engine, objective: Objective) -> None:
        self._config, self._engine, self._objective = config, engine, objective
        self._known, self._fields = self._version(), repr(config.game)
        self._judged: torch.Tensor | None = None  # a genome, by the present rules

    def after_users_code(self, champion: Champion, generation: int, listener: bool) -> Champion:
        """A listener or a part may have changed anything, so the champion plays its courses again.

        Plain Python is slow, so there that waits until a validation is due. It is left out where no
        code can have changed unnoticed: in a game of ours, whose kernel follows its rules.
        """
        config, player, self._judged = self._config, self._player(champion), None
        if self._fields != repr(config.game):
            _renew_derived_values(config.game)
            self._fields = repr(config.game)
        if listener:
            config.network.refresh()
        self._engine.refresh()
        due = self._objective.due(champion, generation)
        if isinstance(config.game, PythonGame):
            self._judge_on(Courses.validation(1, generation), champion, effort=1)
            replay = due
        elif self._engine.name == "fused" and not plays_users_code(config.game, player):
            replay = due and listener and isinstance(config.fitness, Own)  # it may weigh otherwise
        else:
            replay = True
        champion = self._objective.revalidate(champion, quick=True) if replay else champion
        return self._up_to_date(champion)

    def after_a_generation(self, champion: Champion, before: int, live_steps: int) -> Champion:
        """Check the engine if the live steps have passed a power of four since `before`."""
        digits_in_base_4 = [(steps.bit_length() + 1) // 2 for steps in (before, live_steps)]
        if digits_in_base_4[0] < digits_in_base_4[1] and live_steps >= _FEWEST_STEPS:
            self._judge(champion, min(1, live_steps / _STEPS_FOR_A_JUDGING))
        return self._up_to_date(champion)

    def before_reporting(
        self, champion: Champion, anew: bool, seconds: float = math.inf
    ) -> Champion:
        """Judge it in full, or for about `seconds`. With `anew`, replay all its courses too."""
        self._engine.refresh()
        if self._judged is not champion.genome:
            self._judge(champion, effort=min(1, seconds / THOROUGH_SECONDS))
        self._judged = champion.genome
        return self._up_to_date(champion, anew)

    def _up_to_date(self, champion: Champion, anew: bool = False) -> Champion:
        while anew or self._known != self._version():  # playing may change the engine again
            self._known, anew = self._version(), False
            champion = self._objective.revalidate(champion)
        return champion

    def _version(self) -> tuple[int, str]:
        """It changes with the rules, wherever that can be seen without playing."""
        return self._engine.revision, repr(self._config.game)

    def _judge(self, champion: Champion, effort: float) -> None:
        config, record = self._config, champion.record
        count = max(_FEWEST_VALIDATION_COURSES, int(_VALIDATION_STEPS / max(1, record.steps)))
        test = judged_courses(config.test_episodes, 0, config.test_steps)
        validation = Courses.validation(min(count, record.courses), config.seed)
        seeds = torch.cat([test.seeds, validation.seeds])
        self._judge_on(Courses(seeds, seeds.new_zeros(len(seeds), 0)), champion, effort)

    def _judge_on(self, courses: Courses, champion: Champion, effort: float) -> None:
        config = self._config
        with suppress(OutOfTime):
            self._engine.judge(self._player(champion), courses, config.max_steps, effort)
            if config.is_self_play:  # its test has a kernel of its own
                self._engine.judge(
                    config.tested(champion.genome), courses, config.max_steps, effort
                )

    def _player(self, champion: Champion) -> Population:
        return self._config.players(champion.genome)


def _renew_derived_values(game: Game) -> None:
    """Check a game whose fields a user has set, and drop what it worked out from the old ones."""
    checked = parse(type(game), dump(game), "game")
    vars(game).update({name: getattr(checked, name) for name in dump(game)})
    for name in list(vars(game)):
        if isinstance(getattr(type(game), name, None), functools.cached_property):
            del vars(game)[name]
