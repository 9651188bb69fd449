"""A game and a network as a state machine: a compiled step for states of the caller's choosing.

Its state has only the numbers that a death depends on, and those that say which draw comes next.
A state that comes to a choice stops before that step, and says what it needs.
"""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np
import torch

from flappy.compiler.cpu.rollout import CpuRollout
from flappy.compiler.scalar import arithmetic as a
from flappy.compiler.scalar import signs
from flappy.compiler.scalar.program import BOOL, F32, I32, I64, Value, needed_by
from flappy.compiler.scalar.schedule import when_needed
from flappy.compiler.step import SCRIPT, SEEDS, Column, Place, Step
from flappy.compiler.step_tracer import trace_step
from flappy.errors import Unsupported
from flappy.games import Courses, Game, State
from flappy.games.authorship import has_our_rules
from flappy.games.game import MAX_STEPS
from flappy.networks import Network, Population
from flappy.proofs.choices import MARGIN, Choice, Choices
from flappy.proofs.clock import TIME, clock_of

CAUSE, WAITING = ("cause", 0), -2  # a cause of its own, for a state that needs a pick
COUNTER = ("proof.counter", 0)  # of the draw that it waits for
MAX_DEPTH = 200_000  # steps; a search takes time for each, however few states it has
_MOST_AT_ONCE, _WORK_PER_STEP = 8192, 20_000_000  # states; multiply-adds, so that Ctrl-C is heard


class Machine:
    """States are the columns of an array [len(places), N].

    The rows `picks` have a pick for each choice, or minus its number of options if the state waits
    for it. The rows `key` tell states apart, and the rest only number the draws.
    """

    def __init__(self, game: Game, player: Population, follow_ties: bool) -> None:
        # The clock must hold for a game of any length. A step for shorter ones is quicker.
        trace = functools.partial(trace_step, game, player, look_ups=True)  # as the engine does
        endless = trace(MAX_STEPS, chooser=Choices(follow_ties))
        self.clock = clock_of(_closure(endless, [endless.updates[CAUSE]])[1])
        step = trace(2 * MAX_DEPTH, chooser=(choices := Choices(follow_ties)))
        self.game, self._network, self._endless = game, player.network, endless

        fields = {column.name: column.dtype for column in step.columns}
        key, results = _closure(step, [step.updates[CAUSE]])
        _check_countable(game, key, results, fields)
        needs = when_needed(results)
        free = [choice for choice in choices.found.values() if choice.pick in needs]
        carried, _ = _closure(step, [choice.counter for choice in free])

        picks = [choice.pick.detail for choice in free]
        self.places = [*picks, *sorted(key), *sorted(carried - key), COUNTER]
        self.picks, self.key = slice(len(picks)), slice(len(picks), len(picks) + len(key))
        self.dtype = np.int64 if any(fields[name] == I64 for name, _ in key | carried) else np.int32
        updates = {place: new for place, new in step.updates.items() if place in key | carried}
        updates |= {place: step.updates[place] for place in (TIME, CAUSE)}
        updates = _waiting_for_picks(updates, free, needs, fields)

        every_pick = [choice.pick.detail for choice in choices.found.values()]
        own = [Column(name, I32) for name, _ in [COUNTER, *every_pick]]
        columns = [Column(MARGIN, F32), *own, *step.columns]
        used = {v.detail[0] for v in needed_by(updates.values()) if v.op == "input"}
        used |= {name for name, _ in [*updates, *self.places]}
        columns = [c for c in columns if c.name in used or c.owner == "individual"]
        self.step = dataclasses.replace(
            step, columns=columns, updates=updates, patches={}, rewrites={}, actions=()
        )

    def holds_for(self, game: Game, network: Network) -> bool:
        """Whether it was built for this game and network, and their code has not changed."""
        alike = (type(game), repr(game)) == (type(self.game), repr(self.game))
        if not (game is self.game or (alike and has_our_rules(game))):
            return False
        return network == self._network and self._endless.still_holds()

    def states_of(self, state: State) -> np.ndarray:
        """The states of its E courses."""
        states = np.zeros((len(self.places), state.cause.numel()), self.dtype)
        for row, (name, index) in zip(states, self.places, strict=True):
            if name in state.tensors():
                row[:] = getattr(state, name).reshape(len(row), -1)[:, index].numpy()
        return states


class Runner:
    """A machine with one player's weights in it."""

    def __init__(self, machine: Machine, player: Population, margin: float) -> None:
        step, cpu = machine.step, torch.device("cpu")
        self._size = min(_MOST_AT_ONCE, max(16, _WORK_PER_STEP // max(1, step.cost)))
        first = machine.game.reset(Courses.test(self._size), 1)
        self._rollout = CpuRollout(machine.game, step, cpu, player, first)
        self._advance = self._rollout.player()
        names = (column.name for column in step.columns)
        columns = dict(zip(names, self._rollout.columns, strict=True))
        columns.get(MARGIN, torch.zeros(0)).fill_(margin if margin < 1e38 else torch.inf)
        self._rows = [
            columns[name].view(self._size, -1)[:, index].numpy() for name, index in machine.places
        ]

    def run(
        self, states: np.ndarray, start: int, stop: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Step states in place, from time `start` until they end, wait or reach `stop`.

        Yields them a part at a time, with each one's time and cause. Further rows are left alone.
        """
        steps, cause = self._rollout.steps, self._rollout.cause
        for first in range(0, states.shape[1], self._size):
            part = states[:, first : first + self._size]
            count = part.shape[1]
            for row, numbers in zip(self._rows, part, strict=False):
                row[:count] = numbers
            steps[:count], cause[:count] = start, 0
            self._advance(np.arange(count), start, stop, None)
            for row, numbers in zip(self._rows, part, strict=False):
                numbers[:] = row[:count]
            yield part, steps[:count], cause[:count]


def _closure(step: Step, results: list[Value]) -> tuple[set[Place], list[Value]]:
    """The places that these values depend on, over any number of steps; and all their updates."""
    fields = {column.name for column in step.columns if column.owner == "episode"}
    large = {*step.patches, *step.rewrites, *(c.name for c in step.columns if c.bits or c.in_place)}
    places: set[Place] = set()
    while True:
        values = needed_by(results)
        inputs = {value.detail for value in values if value.op == "input"}
        whole = {value.detail for value in values if value.op == "column"}
        if too_large := fields & (whole | (large & {name for name, _ in inputs})):
            raise Unsupported(
                f"a death depends on `{min(too_large)}`, which is too large to search"
            )
        if not (new := {place for place in inputs - places - {TIME} if place[0] in fields}):
            return places, results
        places |= new
        results = results + [step.updates[place] for place in sorted(new) if place in step.updates]


def _check_countable(
    game: Game, key: set[Place], results: list[Value], fields: dict[str, str]
) -> None:
    if floats := sorted(name for name, _ in key if fields[name].startswith("float")):
        raise Unsupported(
            f"{game.name} keeps floats in `{floats[0]}`, and a proof needs whole numbers there"
        )
    read = {value.detail[0] for value in needed_by(results) if value.op in ("input", "load")}
    if read & {SEEDS, SCRIPT}:
        raise Unsupported(f"{game.name} reads its course otherwise than with `courses.draw`")


def _waiting_for_picks(
    updates: dict[Place, Value], free: list[Choice], needs: dict, fields: dict[str, str]
) -> dict[Place, Value]:
    """Change the step, so that a state pauses until its next random choice has been made."""
    program = updates[TIME].program
    zero, waits = program.integer(0), program.constant(False, BOOL)
    if_waiting = {place: program.input(place, fields[place[0]]) for place in updates}
    if_waiting |= {CAUSE: program.integer(WAITING), COUNTER: zero}
    for choice in free:
        needed = (value if holds else a.logical_not(value) for value, holds in needs[choice.pick])
        lacks = functools.reduce(a.bitwise_and, needed, a.equal(choice.pick, 0))
        asks = a.bitwise_and(lacks, a.logical_not(waits))  # only for the first
        if_waiting[choice.pick.detail] = a.select(asks, signs.negative(choice.options), choice.pick)
        if_waiting[COUNTER] = a.select(asks, a.cast(choice.counter, I32), if_waiting[COUNTER])
        waits = a.bitwise_or(waits, lacks)
    otherwise = dict.fromkeys(if_waiting, zero) | updates
    return {
        place: a.convert(a.select(waits, if_waiting[place], new), new.type)
        for place, new in otherwise.items()
    }
