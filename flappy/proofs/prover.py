"""From a search to a verdict."""

from collections.abc import Callable
from typing import NamedTuple

import torch

from flappy.checks.errors import Unsupported
from flappy.engines.fused import FusedEngine
from flappy.games import Courses, Game
from flappy.games.environment import Environment
from flappy.models import Network, Population, expressed
from flappy.models.rounding import has_tie_margin, tie_margin
from flappy.proofs.machine import Machine, Runner
from flappy.proofs.search import Deaths, Search
from flappy.proofs.starts import OverBudget, Starts
from flappy.system.torch_state import standard_torch

_LONGEST_SCRIPT = 2**20


class Proof(NamedTuple):
    immortal: bool | None  # None: undecided
    states: int
    margin: float  # logits this near a tie had both actions followed; 0: the fused engine's own
    reason: str = ""  # why it is undecided
    over_budget: bool = False
    draws: tuple[int, ...] = ()  # the script of a killing course
    steps: int = 0  # how long the player lasts on it


class Prover:
    """Proofs for a game with the rules that it has now. It keeps what it compiles."""

    def __init__(self, game: Game) -> None:
        if isinstance(game, Environment):
            raise Unsupported(f"{game.name} is not tensor code, which a proof has to read")
        if not game.causes:
            raise Unsupported(f"{game.name} has no way to die")
        self._game, self._engine = game, FusedEngine(game, threads=1)
        self._machines: dict[Network, Machine] = {}

    def prove(
        self, player: Population, budget: int, progress: Callable[[int], None] = lambda states: None
    ) -> Proof:
        """Search every state that one individual can reach, up to `budget` of them.

        Raises Unsupported, with the reason, if its states can't be counted.
        """
        played, margin = expressed(player), 0.0
        machine, network = self._machine(player, played), played.network
        if self._follows_ties(network):
            margin = tie_margin(network, played.genomes[0], torch.ones(network.inputs))
        states = 0

        def count(more: int) -> None:
            nonlocal states
            if states + more > budget:
                raise OverBudget(f"the search passed its budget of {budget:,} states")
            progress(states := states + more)

        try:
            search = Search(machine, Runner(machine, played, margin), count)
            deaths = search.find_deaths(Starts.of(self._game))
        except OverBudget as over:
            return Proof(None, states, margin, str(over), over_budget=True)
        if not deaths:
            return Proof(True, states, margin)
        if deaths.behind_a_tie:
            reason = f"it dies only if rounding flips a logit that is within {margin:.2g} of a tie"
        elif killer := self._killing_course(player, deaths):
            return Proof(False, states, margin, draws=killer[0], steps=killer[1])
        else:
            reason = (
                f"it dies at step {deaths.steps:,} if each draw may be anything, but no course was "
                "found that gives those draws; read each draw once, and keep it in the state"
            )
        return Proof(None, states, margin, reason)

    def _machine(self, player: Population, played: Population) -> Machine:
        if (network := played.network).memory:
            raise Unsupported(
                "its network has memory. A proof ends because players that reach the same state "
                "act alike from then on; with memory, their pasts matter too"
            )
        if network.noise:
            raise Unsupported("with senses.noise, a player has no end of ways to be misled")
        if network not in self._machines:
            self._engine.play(player, Courses.test(1), 1)  # which holds a new kernel to the rules
            with standard_torch(threads=1):
                self._machines[network] = Machine(self._game, played, self._follows_ties(network))
        return self._machines[network]

    def _follows_ties(self, network: Network) -> bool:
        """Where a game has its own `act`, or continuous actions, it is not known what a tie is."""
        plain = type(self._game).act is Game.act and not self._game.action_bounds
        return plain and has_tie_margin(network)

    def _killing_course(
        self, player: Population, deaths: Deaths
    ) -> tuple[tuple[int, ...], int] | None:
        """The first of their scripts that does kill in play, and the steps until it does."""
        scripts = [_script(way) for way in deaths.ways]
        courses = Courses.test(1)[torch.zeros(len(scripts), dtype=torch.long)].scripted(scripts)
        outcome = self._engine.play(player, courses, max(1, deaths.steps))
        killers = (~outcome.survived[0]).nonzero().flatten().tolist()
        return (scripts[killers[0]], int(outcome.steps[0, killers[0]])) if killers else None


def _script(readings: list[tuple[int, int]]) -> tuple[int, ...]:
    readings = [(counter, pick) for counter, pick in readings if 0 <= counter < _LONGEST_SCRIPT]
    draws = [0] * max((counter + 1 for counter, _ in readings), default=0)
    for counter, pick in readings:  # a reading that made no difference has the pick 0
        draws[counter] = max(draws[counter], pick)
    return tuple(draws)
