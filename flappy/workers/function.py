"""Calling a user's `play(network)`: the network that it gets, and what it may return."""

import functools
import math
import reprlib
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from flappy.errors import OwnCodeFailed
from flappy.plugins.lines import defined_at, is_a_library
from flappy.system.draws import seed_globals
from flappy.workers.packing import unpack
from flappy.workers.playing import RUNNING, Episode, Job, Moment, Note, Player, play_one
from flappy.workers.unrolled import Unrolled, unrolled

ENDED = 1
_kept = functools.lru_cache(maxsize=4)(unpack)

in_play: list[Callable[[], "Tally"]] = []  # for the thread that watches for a hang


class Tally(NamedTuple):
    calls: int
    steps: int  # a batch has one for each row


def callable_network(
    player: Player, seed: int, shape: tuple[int, ...], outputs: int
) -> tuple[Any, Callable[[], Tally]]:
    """What the function is given, and a way to ask how much that has been used so far."""
    size, calls, steps = math.prod(shape), 0, 0
    forward = functools.cache(
        lambda rows: player.forward(seed)
    )  # each size of batch has its memory
    shapes = {shape, (size,), shape[1:] if len(shape) == 3 and shape[0] == 1 else shape}

    def in_numpy(values: Any) -> Any:
        nonlocal calls, steps
        seen = np.asarray(values, np.float32)
        calls, steps = calls + 1, steps + seen.size // size
        if seen.shape in shapes:
            return forward(None)(seen.ravel()).tolist()
        if seen.shape[1:] in shapes:
            return forward(len(seen))(seen.reshape(-1, size))
        raise ValueError(
            f"the network takes {' x '.join(map(str, shape))} values, or a batch of such rows, "
            f"and was given the shape {list(seen.shape)}"
        )

    quick = Unrolled(in_numpy, calls=lambda: 0, forget=lambda: None)
    if len(shape) == 1 and (units := player.units()):
        quick = unrolled(units, size, outputs, otherwise=in_numpy)

    def reset() -> None:
        forward.cache_clear()
        quick.forget()

    quick.network.reset, quick.network.activate = reset, quick.network  # neat-python's names
    return quick.network, lambda: Tally(calls + quick.calls(), steps + quick.calls())


@dataclass(frozen=True)
class Call(Episode):
    code: bytes | Callable  # packed for a worker, or the function itself in the main process
    shape: tuple[int, ...]  # of one observation
    outputs: int
    together: bool

    def play(self, player: Player, seed: int, max_steps: int, note: Note | None) -> Moment:
        return self.play_all([player], seed, max_steps, note)[0]

    def play_all(
        self, players: Sequence[Player], seed: int, max_steps: int, note: Note | None = None
    ) -> list[Moment]:
        """Call the function once. Unless it takes them `together`, there is one player."""
        function: Any = self.code
        if isinstance(function, bytes):
            function = (unpack if self.fresh else _kept)(function)
        networks, tallies = zip(
            *(callable_network(one, seed, self.shape, self.outputs) for one in players), strict=True
        )
        in_play[:] = tallies
        if note:
            networks = (self._noting(networks[0], tallies[0], max_steps, note),)
        seed_globals(seed)
        result = function(list(networks) if self.together else networks[0])
        results = self._listed(function, result, len(players)) if self.together else [result]
        ends = [
            self._end(function, one, tally().steps)
            for one, tally in zip(results, tallies, strict=True)
        ]
        if note:
            note(ends[0], np.zeros(math.prod(self.shape), np.float32), None)
        return ends

    def cannot_repeat(self, line: str | None) -> str:
        return (
            f"{self.name} gave two scores for one network and seed, so this run won't repeat "
            "exactly. It may read the clock, have a random generator of its own, or keep "
            "something in an imported module"
        )

    def hangs(self, line: str) -> str:
        return f"{super().hangs(line)}. A game must end even if the player never loses"

    def _noting(self, network: Any, tally: Callable, max_steps: int, note: Note) -> Callable:
        @functools.wraps(network)
        def noting(values: Any) -> Any:
            first, result = tally().steps, network(values)
            rows = np.asarray(values, np.float32).reshape(-1, math.prod(self.shape))
            outputs = np.asarray(result, np.float32).reshape(len(rows), -1)
            for step, seen, action in zip(range(first, max_steps), rows, outputs, strict=False):
                note(Moment(0, step, RUNNING), seen, action)
            return result

        noting.activate = noting  # type: ignore[attr-defined]
        return noting

    def _listed(self, function: Callable, result: Any, count: int) -> list:
        is_a_list = isinstance(result, Sequence) or np.ndim(result) > 0
        if not is_a_list or len(result) != count:
            found = f"a list of {len(result):,}" if is_a_list else reprlib.repr(result)
            raise self._fault(function, f"{found}, and not a score for each of {count:,} networks")
        return list(result)

    def _end(self, function: Callable, result: Any, steps: int) -> Moment:
        has_counters = (
            isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], Mapping)
        )
        score, named = result if has_counters else (result, {})
        try:
            if isinstance(score, str | bytes):
                raise TypeError
            end = Moment(
                float(score), max(1, steps), ENDED, {str(k): float(v) for k, v in named.items()}
            )
        except (TypeError, ValueError, OverflowError):
            wanted = "and not a score, or a score and a dict of numbers"
            raise self._fault(function, f"{reprlib.repr(result)}, {wanted}") from None
        if not all(map(math.isfinite, (end.score, *end.counters.values()))):
            raise self._fault(function, f"NaN or infinity: {reprlib.repr(result)}")
        return end

    def _fault(self, function: Callable, what: str) -> OwnCodeFailed:
        return OwnCodeFailed(f"{self.name}, at {defined_at(function)}, returned {what}")


def play_together(call: Call, job: Job, genomes: np.ndarray, seed: int) -> list[Moment]:
    return call.play_all([Player(job, genome) for genome in genomes], seed, job.max_steps)


def play_and_list_imports(call: Call, job: Job, genome: np.ndarray, seed: int) -> tuple:
    """An episode's end, and the user's own modules that this worker has imported."""
    end = play_one(call, job, genome, seed)
    modules = ((name, getattr(one, "__dict__", {})) for name, one in [*sys.modules.items()])
    return end, {
        name for name, own in modules if not is_a_library(own.get("__file__") or "<frozen")
    }
