"""Objectives: where fitness comes from, and who is champion."""

from flappy.analysis.evaluation import Progress
from flappy.config.schema import Config
from flappy.engines import Engine
from flappy.games.interfaces import HardCourses
from flappy.training.objectives.drills import DrilledPlay
from flappy.training.objectives.imitation import Imitation
from flappy.training.objectives.objective import Objective
from flappy.training.objectives.play import Play
from flappy.training.objectives.proofs import ProvedPlay
from flappy.training.objectives.self_play import SelfPlay
from flappy.training.objectives.short import ShortPlay
from flappy.training.objectives.together import Together


def make_objective(config: Config, engine: Engine, progress: Progress) -> Objective:
    if config.data:
        return Imitation(config, engine, progress)
    if config.plays_together:
        return Together(config, engine, progress)
    if config.is_self_play:
        return SelfPlay(config, engine, progress)
    if config.until_proved:
        return ProvedPlay(config, engine, progress)
    if config.short_steps:
        return ShortPlay(config, engine, progress)
    drills = isinstance(config.game, HardCourses) and not config.archive.measures
    return (DrilledPlay if drills else Play)(config, engine, progress)
