"""The ranks of one torchrun job, on torch.distributed."""

import os
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from flappy.errors import BadInput

RUNNING, STOP_WANTED, LEAVING, LOST = range(4)

_BEAT_SECONDS = 0.1
_SILENCE = timedelta(seconds=30)  # after which a rank counts as lost
_PATIENCE = timedelta(days=30)  # a share can take any time, as long as the heartbeat goes on


class RankLost(BadInput):
    def __init__(self) -> None:
        super().__init__("lost contact with another rank, which has died or can't be reached")


class RankGroup:
    """Exchanges heartbeats with the other ranks, and calls `on_news` when their state changes."""

    def __init__(self, on_news: Callable[[int], None]) -> None:
        gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
        if gpus:
            torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % gpus)
        try:
            dist.init_process_group("cpu:gloo,cuda:nccl" if gpus else "gloo", timeout=_PATIENCE)
            self._beats = dist.new_group(backend="gloo", timeout=_SILENCE)
        except (RuntimeError, ValueError) as error:
            raise BadInput(f"can't join the other ranks: {str(error).splitlines()[0]}") from None
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        self.wish = self.state = RUNNING  # this rank's, and the group's: the highest of all
        self._on_news = on_news
        self._heartbeat = threading.Thread(target=self._keep_beating, daemon=True)
        self._heartbeat.start()
        # NCCL wants a GPU for each rank. Failing that on any host, all go through the CPU.
        own_gpu = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) <= gpus
        self._nccl = False
        self._nccl = bool(self.gather(torch.tensor([own_gpu]).long()).all())

    def gather(self, mine: Tensor) -> Tensor:
        """Collect every rank's tensor: [ranks, *mine.shape]."""
        sent = mine if self._nccl else mine.cpu()
        everyone = sent.new_empty(self.size, *sent.shape)
        self._finish(lambda: dist.all_gather(list(everyone), sent, async_op=True))
        return everyone.to(mine.device)

    def from_the_leader(self, data: bytes = b"") -> bytes:
        length = int(self.gather(torch.tensor([len(data)]))[0])
        buffer = bytearray(data or length)
        if length:
            message = torch.frombuffer(buffer, dtype=torch.uint8)
            self._finish(lambda: dist.broadcast(message, 0, async_op=True))
        return bytes(buffer)

    def leave(self) -> None:
        """End the job on every rank."""
        self.wish = LEAVING
        self.wait_for_the_end()
        if self.state == LEAVING:
            # Joins gloo's threads. One that frees a beat while Python exits aborts the process.
            dist.destroy_process_group(self._beats)
            del self._beats

    def wait_for_the_end(self, seconds: float | None = None) -> None:
        self._heartbeat.join(seconds)

    def _finish(self, start: Callable[[], Any]) -> None:
        """Run an exchange to its end. It polls, since a blocking wait would not hear Ctrl-C."""
        began = time.monotonic()
        try:
            work = start()
            while not work.is_completed():
                if self.state == LOST:
                    raise RankLost
                time.sleep(min(0.01, (time.monotonic() - began) / 50))
            work.wait()
        except RuntimeError as error:
            self.wait_for_the_end(seconds=2)
            if self.state >= LEAVING:
                raise RankLost from None
            raise BadInput(f"can't reach the other ranks: {str(error).splitlines()[0]}") from None

    def _keep_beating(self) -> None:
        while self.state < LEAVING:
            time.sleep(_BEAT_SECONDS)
            wishes = torch.tensor([self.wish])
            try:
                dist.all_reduce(wishes, dist.ReduceOp.MAX, self._beats)
            except RuntimeError:
                wishes[0] = LOST
            if wishes > self.state:
                self.state = int(wishes)
                self._on_news(self.state)
