"""Learning from a function that plays the whole population together, perhaps in a window.

Validation would be further games to sit through, and a score may depend on who else plays. So the
champion is the fittest of a generation: of the last in which it played, or of a better one.
"""

from collections.abc import Mapping
from typing import Any

from flappy.parsing.checked import parse
from flappy.runs.report import Champion, Count, Record
from flappy.system.seeds import checksum
from flappy.training.objectives.objective import Scored
from flappy.training.objectives.play import Play

_ALONE_EVERY = 16  # generations, if a listener may have changed the rules


class Together(Play):
    _fitness, _played = 0.0, 0  # the champion's, and the generation in which it had that

    def choose_champion(
        self, scored: Scored, champion: Champion | None, generation: int
    ) -> Champion | None:
        (key, row), *_ = scored._replace(favourite=None).fittest(1).items()
        if champion and scored.fitness[row] <= self._fitness:
            its_rows = (scored.genomes == champion.genome).all(1)
            if not its_rows.any():
                return champion
        same = champion and key == checksum(champion.genome)
        genome = champion.genome if champion and same else scored.genomes[row].clone()
        return Champion(genome, self._record(scored, row, generation))

    def _record(self, scored: Scored, row: int, generation: int) -> Record:
        self._fitness, self._played = float(scored.fitness[row]), generation
        score, steps = scored.outcome.score[row], scored.outcome.steps[row]
        return Record(len(score), float(score.mean()), float(steps.double().mean()), 0)

    def due(self, champion: Champion, generation: int) -> bool:
        return generation % _ALONE_EVERY == 0 and generation > self._played + 1

    def revalidate(self, champion: Champion, quick: bool = False) -> Champion:
        if not quick:
            return champion
        alone = self.score(champion.genome[None], self._played)
        return Champion(champion.genome, self._record(alone, 0, self._played))

    def reached(self, champion: Champion) -> str | None:
        goal = self._validation.goal
        return "solved" if goal and champion.record.score >= goal.score else None

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"fitness": self._fitness, "played": self._played}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._fitness = parse(float, state.get("fitness"), "fitness")
        self._played = parse(Count, state.get("played"), "played")
