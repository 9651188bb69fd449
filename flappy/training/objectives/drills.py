"""Play with hard courses, and with *drills*: short courses that have killed a good player.

Once the best survive every training course, those courses say nothing more about rare deaths.
Searching for such deaths with a few players is cheap, and so is having everyone replay them.
"""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from flappy.engines.engine import chunks
from flappy.games import Courses, StepLimit
from flappy.games.interfaces import HardCourses, offered
from flappy.parsing.checked import Checked, parse
from flappy.plugins.labels import Own
from flappy.runs.report import Champion
from flappy.training.objectives.objective import Scored
from flappy.training.objectives.play import Play

_EPISODES_AT_ONCE = 2**20
_NEW_SHARE = 1 / 8  # of the drills, at most, from one search: old lessons must not be forgotten


@dataclass(frozen=True)
class Drill(Checked):
    draws: tuple[Annotated[int, Field(ge=0, le=2**24)], ...]
    steps: StepLimit


class DrilledPlay(Play):
    _drills: tuple[Drill, ...] = ()

    def _courses(self, generation: int, steps: int) -> Courses:
        courses, game = super()._courses(generation, steps), offered(self.config.game, HardCourses)
        hard = int(len(courses) * self.config.hard_share)
        return game.hardened(courses, hard, steps) if game and hard else courses

    def score(self, genomes: Tensor, generation: int, favourite: int | None = None) -> Scored:
        """Score as usual, but failing a share of the drills costs that share of the fitness."""
        config, scored = self.config, super().score(genomes, generation, favourite)
        if not self._drills:
            return scored
        failed, live_steps = torch.zeros_like(scored.fitness), scored.live_steps
        began = time.perf_counter()
        for steps in {drill.steps for drill in self._drills}:
            scripts = [drill.draws for drill in self._drills if drill.steps == steps]
            courses = Courses.training(len(scripts), config.seed, generation).scripted(scripts)
            for rows, _ in chunks(len(genomes), len(courses), _EPISODES_AT_ONCE):
                players = config.players(genomes[rows])
                outcome = self.engine.play(players, courses, steps)
                failed[rows] += (~outcome.survived).sum(1)
                live_steps += int(outcome.steps.sum())
        seconds = scored.rollout_seconds + time.perf_counter() - began
        fitness, share = scored.fitness, failed / len(self._drills)
        if not isinstance(config.fitness, Own):
            fitness = fitness * (1 - share * fitness.sign())
        elif (finite := fitness.isfinite()).any():  # its zero may be anywhere
            fitness = fitness - share * (fitness - fitness[finite].min()).where(finite, 0)
        return scored._replace(fitness=fitness, live_steps=live_steps, rollout_seconds=seconds)

    def choose_champion(
        self, scored: Scored, champion: Champion | None, generation: int
    ) -> Champion | None:
        config, champion = self.config, super().choose_champion(scored, champion, generation)
        if config.drills.kept and not (champion and self._validation.unbeatable(champion)):
            rows = list(scored.fittest(config.validation.candidates).values())
            if scored.outcome.survived[rows].all(1).any():
                self._search(scored.genomes[rows], config.drills.tries, generation)
        return champion

    def _search(self, genomes: Tensor, tries: int, generation: int) -> Tensor:
        """Play fresh hard courses and keep those that kill. Returns each genome's deaths, [N]."""
        config, game = self.config, offered(self.config.game, HardCourses)
        steps = min(game.drill_steps, config.max_steps)
        players = config.players(genomes)
        courses = game.hardened(Courses.training(tries, config.seed, -generation), tries, steps)
        died = ~self.engine.play(players, courses, steps).survived.cpu()
        killers = courses.script[died.any(0)][: max(1, int(_NEW_SHARE * config.drills.kept))]
        self._keep(Drill(tuple(draws), steps) for draws in killers.tolist() if draws)
        return died.sum(1)

    def _keep(self, drills: Iterable[Drill]) -> None:
        self._drills = tuple(dict.fromkeys([*drills, *self._drills]))[: self.config.drills.kept]

    def state_dict(self) -> dict[str, Any]:
        drills = [{"draws": list(drill.draws), "steps": drill.steps} for drill in self._drills]
        return super().state_dict() | {"drills": drills}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._keep(parse(tuple[Drill, ...], state.get("drills"), "drills"))
