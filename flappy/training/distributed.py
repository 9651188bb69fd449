"""Training under torchrun. Rank 0 leads; the others replay its run from a copy, and write nothing.

Every rank breeds the same population from the same seeds, so after that copy only outcomes travel.
"""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, NoReturn

import torch

from flappy.engines.ranks import LEAVING, LOST, STOP_WANTED, RankGroup, RankLost
from flappy.engines.sharded import ShardedEngine
from flappy.errors import BAD_INPUT, DONE, BadInput
from flappy.runs import checkpoints
from flappy.runs.report import Report
from flappy.system import interrupts
from flappy.system.text import say
from flappy.system.torch_state import standard_torch
from flappy.training.loop import Trainer


@contextmanager
def leading() -> Iterator[RankGroup]:
    def stop(state: int) -> None:
        if state != LEAVING and not leaving.is_set():
            signal.raise_signal(signal.SIGINT)  # which saves the run

    def farewell() -> None:
        leaving.set()
        group.leave()
        if group.state == LOST:
            say(f"error: {RankLost()}", sys.stderr)
            os._exit(BAD_INPUT)

    leaving = threading.Event()
    group = RankGroup(stop)
    try:
        with interrupts.exiting(farewell):
            yield group
    finally:
        with interrupts.ignored():
            farewell()


def lead(group: RankGroup, training: Trainer) -> Iterator[Report]:
    """Send the other ranks the run as it stands, and then yield the generations, on rank 0."""
    engine, snapshot = training.engine, training.snapshot()
    # Under `auto`, each rank must be free to give up a kernel that turns out to be wrong.
    name = "tensor" if engine.name == "tensor" else snapshot.config.engine
    place: Any = {"engine": name, "device": engine.device.type}
    copy = snapshot._replace(config=replace(snapshot.config, **place))
    group.from_the_leader(checkpoints.to_bytes(copy))
    del snapshot, copy
    yield from _generations(group, training)


def _generations(group: RankGroup, training: Trainer) -> Iterator[Report]:
    """Train until rank 0 says to stop, since the ranks' clocks differ."""
    training.move_to(ShardedEngine(training.engine, group))
    return training.generations(lambda stop: bool(group.gather(torch.tensor([stop]))[0]))


def follow() -> NoReturn:
    def end(state: int) -> None:
        if state == LOST:
            say(f"error: rank {os.environ['RANK']} {RankLost()}", sys.stderr)
        if state >= LEAVING:
            os._exit(BAD_INPUT if state == LOST else DONE)

    group = RankGroup(end)
    with interrupts.responding(lambda number: setattr(group, "wish", STOP_WANTED)):
        try:
            with suppress(RankLost):
                while True:
                    _follow_a_job(group)
        except BadInput as error:
            group.wait_for_the_end(seconds=2)  # if the leader refuses it too, it says so
            raise BadInput(f"rank {group.rank}: {error}") from None
        group.wait_for_the_end()
    raise RankLost


@standard_torch()
def _follow_a_job(group: RankGroup) -> None:
    snapshot = checkpoints.from_bytes(group.from_the_leader())
    training = Trainer(snapshot.config)
    training.restore(snapshot)
    del snapshot
    for _ in _generations(group, training):
        pass
    training.test()
    training.findings()
