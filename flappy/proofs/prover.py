"""From a search to a verdict."""

from collections.abc import Callable
from typing import NamedTuple

import torch

from flappy.engines import PythonGame
from flappy.engines.fused import FusedEngine
from flappy.errors import Unsupported
from flappy.games import Courses, Game
from flappy.networks import Matches, Network, Population, expressed
from flappy.proofs.machine import Machine, Runner
from flappy.proofs.search import Search
from flappy.proofs.starts import OverBudget, Starts
from flappy.system.torch_state import standard_torch

_LONGEST_SCRIPT = 2**20
_JUDGED_STEPS, _MOST_JUDGED = 1000, 100_000
_LAST: list[Machine] = []


class Proof(NamedTuple):
    immortal: bool | None  # None: undecided
    states: int
    margin: float  # logits this near a tie had both actions followed; 0: the fused engine's own
    reason: str = ""  # why it is undecided
    over_budget: bool = False
    draws: tuple[int, ...] = ()  # the script of a killing course
    steps: int = 0  # how long the player lasts on it


def prove(
    game: Game,
    player: Population,
    budget: int,
    progress: Callable[[int], None] = lambda states: None,
) -> Proof:
    """Search every state that one individual can reach, up to `budget` of them.

    Raises Unsupported, with the reason, if its states can't be counted.
    """
    if isinstance(player, Matches):
        raise Unsupported("a proof is of survival, and a game of two has none")
    played = expressed(player)
    _check_provable(game, network := played.network)
    engine = FusedEngine(game, threads=1)
    engine.play(player, Courses.test(1), 1)  # which holds a new kernel to the rules as written

    # Where a game has its own `act`, `legal`, or continuous actions, it is not known what a tie is.
    knows_ties = type(game).act is Game.act and not (game.action_bounds or game.masked_choices)
    bound = network.tie_margin(played.genomes[0]) if knows_ties else None
    machine, margin, states = _machine(game, played, bound is not None), bound or 0.0, 0

    def count(more: int) -> None:
        nonlocal states
        if states + more > budget:
            raise OverBudget(f"the search passed its budget of {budget:,} states")
        progress(states := states + more)

    try:
        search = Search(machine, Runner(machine, played, margin), count)
        deaths = search.find_deaths(Starts.of(game))
    except OverBudget as over:
        return Proof(None, states, margin, str(over), over_budget=True)
    if not deaths:
        steps = min(_JUDGED_STEPS + machine.clock.start + machine.clock.period, _MOST_JUDGED)
        engine.judge(player, Courses.test(16), steps)  # the search has trusted the compiler
        return Proof(True, states, margin)
    if deaths.behind_a_tie:
        reason = f"it dies only if rounding flips a logit that is within {margin:.2g} of a tie"
        return Proof(None, states, margin, reason)

    scripts = [_script(way) for way in deaths.ways]
    courses = Courses.test(1)[torch.zeros(len(scripts), dtype=torch.long)].scripted(scripts)
    outcome = engine.play(player, courses, max(1, deaths.steps))
    for script, survived, steps in zip(scripts, outcome.survived[0], outcome.steps[0], strict=True):
        if not survived:
            return Proof(False, states, margin, draws=script, steps=int(steps))
    reason = (
        f"it dies at step {deaths.steps:,} if each draw may be anything, but no course was found "
        "that gives those draws; read each draw once, and keep it in the state"
    )
    return Proof(None, states, margin, reason)


def _check_provable(game: Game, network: Network) -> None:
    if isinstance(game, PythonGame):
        raise Unsupported(f"{game.name} is not tensor code, which a proof has to read")
    if not game.causes:
        raise Unsupported(f"{game.name} has no way to die")
    if network.memory:
        raise Unsupported(
            "its network has memory. A proof ends because players that reach the same state act "
            "alike from then on; with memory, their pasts matter too"
        )
    if network.noise:
        raise Unsupported("with senses.noise, a player has no end of ways to be misled")


def _machine(game: Game, player: Population, follow_ties: bool) -> Machine:
    """The one from the last proof, if that had the same rules and the same network."""
    if not (_LAST and _LAST[0].holds_for(game, player.network)):
        with standard_torch(threads=1):
            _LAST[:] = [Machine(game, player, follow_ties)]
    return _LAST[0]


def _script(readings: list[tuple[int, int]]) -> tuple[int, ...]:
    readings = [(counter, pick) for counter, pick in readings if 0 <= counter < _LONGEST_SCRIPT]
    draws = [0] * max((counter + 1 for counter, _ in readings), default=0)
    for counter, pick in readings:  # a reading that made no difference has the pick 0
        draws[counter] = max(draws[counter], pick)
    return tuple(draws)
