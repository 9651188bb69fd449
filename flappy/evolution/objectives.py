"""Objectives: which courses a generation plays, who is champion, and when the goal is reached."""

import dataclasses
import zlib
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import torch
from torch import Tensor

from flappy import seeds
from flappy.config import Config
from flappy.engines.base import Engine
from flappy.evolution.base import ranking
from flappy.evolution.champion import Champion, Ladder
from flappy.evolution.fitness import FITNESS
from flappy.games.base import Outcome, StepLimit
from flappy.games.courses import Courses
from flappy.policies import Population
from flappy.settings import Between, dump, parse_value

_SHORTLIST, _CANDIDATES, _REMEMBERED = 16, 4, 256  # genomes


class SelfPlay:
    """Fresh courses each generation, until a champion meets the target on validation courses."""

    note = ""  # news for the progress display

    def __init__(self, config: Config, engine: Engine) -> None:
        self._config, self._engine = config, engine
        self._validated: tuple[int, ...] = ()  # checksums: an elite would get the same record again
        target = config.target_score if isinstance(config.target_score, float) else None
        courses = Courses.validation(config.validation_episodes, config.seed)
        self._ladder = Ladder(engine, config.network, courses, config.max_steps, target)

    def play(self, genomes: Tensor, generation: int) -> Outcome:
        return self._play(genomes, generation, [], self._config.max_steps)

    def _play(
        self, genomes: Tensor, generation: int, extra_scripts: list[Sequence[int]], max_steps: int
    ) -> Outcome:
        config = self._config
        generator = seeds.generator(config.seed, "hard courses", generation, torch.device("cpu"))
        hard = config.game.hard_scripts(int(config.episodes * config.hard_share), generator)
        courses = Courses.training(config.episodes + len(extra_scripts), config.seed, generation)
        courses = courses.scripted([*extra_scripts, *hard])
        return self._engine.play(Population(config.network, genomes), courses, max_steps)

    def fitness(self, outcome: Outcome) -> Tensor:
        """[P]"""
        values = FITNESS[self._config.fitness](outcome).double()
        return values.cumsum(1)[:, -1] / values.shape[1]  # in one order, on any number of threads

    def challenger(
        self, genomes: Tensor, fitness: Tensor, champion: Champion | None, generation: int
    ) -> Champion | None:
        """The best of the fittest few that haven't been validated lately."""
        if champion and self._ladder.unbeatable(champion.record):
            return None
        fittest = self._fittest(genomes, fitness, _SHORTLIST)
        rows = {zlib.crc32(genome.data): row for row, genome in enumerate(fittest.cpu().numpy())}
        new = [mark for mark in rows if mark not in self._validated][:_CANDIDATES]
        self._validated = (*new, *self._validated)[:_REMEMBERED]
        return self._ladder.climb(fittest[[rows[mark] for mark in new]]) if new else None

    def revalidate(self, champion: Champion) -> Champion:
        """After the target has changed."""
        self._validated = ()
        record = self._ladder.climb(champion.genome[None]).record
        return Champion(champion.genome, dataclasses.replace(record, proved=champion.record.proved))

    def reached(self, champion: Champion) -> str | None:
        """The reason to stop, if this champion is one."""
        wanted = self._config.target_score is not None
        return "solved" if wanted and self._ladder.passed(champion.record) else None

    def state_dict(self) -> dict[str, Any]:
        return {"validated": list(self._validated)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        stored = parse_value(tuple[int, ...], state.get("validated"), "validated")
        self._validated = stored[:_REMEMBERED]

    @staticmethod
    def _fittest(genomes: Tensor, fitness: Tensor, count: int) -> Tensor:
        best = ranking(fitness)[:count]
        return genomes[best[~fitness[best].isnan()]]


@dataclasses.dataclass(frozen=True)
class KillingCourse:
    draws: tuple[Annotated[int, Between(0, 2**24)], ...]
    steps: StepLimit


class ProvedPlay(SelfPlay):
    """Self-play that also faces the courses that killed in a proof, until a proof holds."""

    def __init__(self, config: Config, engine: Engine) -> None:
        super().__init__(config, engine)
        self._killers: tuple[KillingCourse, ...] = ()

    def play(self, genomes: Tensor, generation: int) -> Outcome:
        max_steps = max([self._config.max_steps, *(killer.steps for killer in self._killers)])
        return self._play(genomes, generation, [k.draws for k in self._killers], max_steps)

    def challenger(
        self, genomes: Tensor, fitness: Tensor, champion: Champion | None, generation: int
    ) -> Champion | None:
        config, fittest = self._config, self._fittest(genomes, fitness, 1)
        if generation % config.proof.every == 0 and len(fittest):
            player = Population(config.network, fittest.cpu())
            proof = config.game.prove(player, config.proof.max_states, lambda states: None)
            if proof.immortal:
                self.note = f"proved over {proof.states:,} states"
                genome, record = self._ladder.climb(fittest)
                return Champion(genome, dataclasses.replace(record, proved=True))
            if proof.immortal is None:
                self.note = f"proof undecided: {proof.reason}"
            else:
                self.note = f"proof found a death at step {proof.steps:,}"
                self._remember(KillingCourse(proof.draws, proof.steps))
        return super().challenger(genomes, fitness, champion, generation)

    def _remember(self, killer: KillingCourse) -> None:
        others = [other for other in self._killers if other.draws != killer.draws]
        self._killers = (killer, *others)[: self._config.proof.kept_courses]

    def reached(self, champion: Champion) -> str | None:
        return "proved" if champion.record.proved else None

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "killing_courses": dump(self._killers)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        stored = state.get("killing_courses", [])
        killers = parse_value(tuple[KillingCourse, ...], stored, "killing_courses")
        self._killers = killers[: self._config.proof.kept_courses]
