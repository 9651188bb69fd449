"""The engine for a `Function`: in the workers if it can be, and otherwise in this process."""

import _thread
import math
import signal
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from flappy.engines.workers import WorkerEngine, job_for
from flappy.errors import BadInput, OwnCodeFailed
from flappy.games import Courses
from flappy.networks import Policy
from flappy.plugins.fingerprints import reaches_a_generator
from flappy.plugins.lines import failed_line
from flappy.system import deadline, interrupts
from flappy.system.draws import seeding_globals
from flappy.system.text import counted, number
from flappy.workers import function, playing
from flappy.workers.packing import pack
from flappy.workers.playing import Job, Moment

_LOOK_EVERY = 0.1  # seconds


class FunctionEngine(WorkerEngine):
    name = "function"

    def __init__(self, game: Any, workers: int, quiet: bool) -> None:
        self._here, self._judged = game.together, False
        super().__init__(game, workers, quiet)
        if game.function.label != game.code:
            self.note(f"{game.name}, or a value that it reads, is not as it was in that run")
        elif game.function.redefined:
            self.note(f"{game.name} has been defined anew, but this config plays the earlier one")

    def prepared(self) -> playing.Episode:
        call = self.game.episode()
        if not self._here:
            try:
                return replace(call, code=pack(call.code))
            except Exception as error:
                self._step_aside(f"it can't be sent to a worker process: {error}")
        return call

    def _step_aside(self, reason: str) -> None:
        self._here = True
        self.note(f"{self.game.name} plays on one core, since {reason}")

    def run(self, calls: Iterable[tuple]) -> list[Any]:
        if not self._here:
            return super().run(calls)
        return [_call_here(self.episode, *call) for call in calls]

    def ends(self, job: Job, players: np.ndarray, seeds: list[int]) -> list[Moment]:
        if self.game.together:
            by_course = self.run((function.play_together, job, players, seed) for seed in seeds)
            return [end for own in zip(*by_course, strict=True) for end in own]
        if not self._judged:
            self._compare_with_this_process(job, players[0], seeds[0])
        if self._here:
            return self.run((playing.play_one, job, one, seed) for one in players for seed in seeds)
        return super().ends(job, players, seeds)

    def start_afresh(self) -> None:
        if reaches_a_generator(self.game.function.play):  # a new copy would always draw the same
            self.repeats = False
            self.note(self.episode.cannot_repeat(None))
        else:
            super().start_afresh()

    def judge(self, policy: Policy, courses: Courses, max_steps: int, effort: float = 1) -> None:
        job, players = job_for(policy, max_steps)
        self._compare_with_this_process(job, players[0], courses[:1].reset_seeds()[0])

    def _compare_with_this_process(self, job: Job, player: np.ndarray, seed: int) -> None:
        """A worker imports the user's other files afresh, so it misses what has changed in them."""
        self._judged = True
        if self._here or not self.repeats:
            return
        ((theirs, imported),) = self.run([(function.play_and_list_imports, job, player, seed)])
        here = self.game.episode()
        if not imported or _call_here(here, playing.play_one, job, player, seed) == theirs:
            return
        if self.confirmed(job, [(player, seed, theirs)]) and self.repeats:
            self._step_aside(
                f"it plays otherwise in a worker, which imports {min(imported)} afresh"
            )
            self.change_to(here)

    def show(self, policy: Policy, course: Courses, max_steps: int) -> str:
        """Play once in this process, where the game's own window can be seen. Says how it went."""
        (job, players), (seed,) = job_for(policy, max_steps), course.reset_seeds()
        end = _call_here(self.game.episode(), playing.play_one, job, players[0], seed)
        steps = counted(end.steps, "step")
        return f"{self.game.name} returned {number(end.score)} on seed {seed}, after {steps}"


def _call_here(call: Any, work: Any, job: Job, *arguments: Any) -> Any:
    """As a worker would: with the global generators seeded, and one line for any failure."""
    deadline.check()
    most = math.inf if work is playing.trace else job.max_steps  # a trace only notes so many
    try:
        with seeding_globals(0), _watched(call, most):
            return work(call, job, *arguments)
    except BadInput:
        raise
    except (Exception, SystemExit) as error:
        raise call.failure(error) from error


@contextmanager
def _watched(call: function.Call, max_steps: float) -> Iterator[None]:
    """Interrupt a call that takes too long.

    One that plays `together` may be watched for minutes, so it need only go on calling networks.
    """
    over, faults = threading.Event(), list[str]()

    def watch() -> None:
        before, since = 0, time.monotonic()
        while not over.wait(_LOOK_EVERY):
            calls = [tally().calls for tally in function.in_play if call.together]
            if sum(calls) != before:
                before, since = sum(calls), time.monotonic()
            if time.monotonic() > since + call.timeout:
                what = "it called no network for" if call.together else "one call took more than"
                faults.append(f"{what} game.timeout={call.timeout:g} seconds")
            elif max(calls, default=0) > max_steps:
                faults.append(f"it has called a network more than max_steps={max_steps:,} times")
            if faults:
                _interrupt()

    function.in_play.clear()
    if threading.current_thread() is threading.main_thread():  # no other can be interrupted
        threading.Thread(target=watch, daemon=True).start()
    try:
        with interrupts.raising():
            try:
                yield
            finally:
                over.set()
    except KeyboardInterrupt as error:
        if not faults:
            raise
        raise OwnCodeFailed(f"{call.name} hangs at {failed_line(error)}: {faults[0]}") from None


def _interrupt() -> None:
    if hasattr(signal, "pthread_kill"):  # which ends a `sleep` too
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        _thread.interrupt_main()
