"""`until_proved=true`: play with drills, until a champion provably survives every course."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from flappy.engines.sharded import ShardedEngine
from flappy.games.interfaces import HardCourses
from flappy.parsing.checked import parse
from flappy.proofs import prove
from flappy.runs.report import Champion
from flappy.system import deadline
from flappy.training.objectives.drills import Drill, DrilledPlay
from flappy.training.objectives.objective import Scored
from flappy.training.objectives.play import REMEMBERED, Play

_TRIES_BEFORE_A_PROOF = 32  # times drills.tries: play finds most deaths far sooner than a proof


class ProvedPlay(DrilledPlay):
    """Tries a proof on any player that survives in play. A killing course becomes a drill."""

    _unproved: tuple[int, ...] = ()
    _next_proof = 0  # a generation; proofs that pass their budget are tried ever more rarely

    def choose_champion(
        self, scored: Scored, champion: Champion | None, generation: int
    ) -> Champion | None:
        proved = self._try_a_proof(scored, generation)
        return proved or Play.choose_champion(self, scored, champion, generation)

    def _try_a_proof(self, scored: Scored, generation: int) -> Champion | None:
        config = self.config
        candidates = scored.fittest(config.validation.candidates, skip=self._unproved)
        if not scored.outcome.survived[list(candidates.values())].all(1).any():
            return None
        key, row = next(iter(candidates.items()))
        drilled, tries = isinstance(config.game, HardCourses), config.drills.tries
        if drilled:
            deaths = self._search(scored.genomes[list(candidates.values())], tries, generation)
            key, row = list(candidates.items())[int(deaths.argmin())]
            if deaths.min():
                return None
        genome = scored.genomes[row, None]
        if generation < self._next_proof:
            return None
        if drilled and self._search(genome, _TRIES_BEFORE_A_PROOF * tries, generation):
            return None

        player = config.players(genome.cpu())
        proof = prove(config.game, player, config.proof_states, self._proving)
        if proof.immortal:
            self.note = f"proved over {proof.states:,} states"
            champion, *_ = self._validation.challenge(genome, None)
            return Champion(champion.genome, replace(champion.record, proved=True))
        if proof.over_budget:
            self._next_proof = 2 * generation
        else:
            self._unproved = (key, *self._unproved)[:REMEMBERED]
        if proof.immortal is None:
            self.note = f"last proof undecided: {proof.reason}"
        else:
            self.note = f"last proof found a death at step {proof.steps:,}"
            self._keep([Drill(proof.draws, proof.steps)])
        return None

    def _proving(self, states: int) -> None:
        if not isinstance(self.engine, ShardedEngine):  # ranks must stop together, and can't here
            deadline.check()
        self.progress(f"proving: {states:,} states")

    def reached(self, champion: Champion) -> str | None:
        return "proved" if champion.record.proved else None

    def state_dict(self) -> dict[str, Any]:
        proofs = {"unproved": list(self._unproved), "next_proof": self._next_proof}
        return {**super().state_dict(), **proofs}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._unproved = parse(tuple[int, ...], state.get("unproved", []), "unproved")
        self._next_proof = parse(int, state.get("next_proof", 0), "next_proof")
