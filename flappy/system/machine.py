"""What this machine has for us: cores and memory; and ending a process with all its children."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import psutil

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_SHARE = ContextVar[int | None]("threads", default=None)


@contextmanager
def sharing_cores(threads: int | None) -> Iterator[None]:
    """For one of several jobs at once: within this block, so many threads are the default."""
    before = _SHARE.set(threads)
    try:
        yield
    finally:
        _SHARE.reset(before)


def default_threads() -> int:
    """OMP_NUM_THREADS if it is set, and otherwise this process's share of the cores."""
    if share := _SHARE.get():
        return share
    process = psutil.Process()
    can_tell = hasattr(process, "cpu_affinity")  # macOS can't
    cores = len(process.cpu_affinity()) if can_tell else os.cpu_count() or 1
    ranks = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    least = 2 if ranks > 1 else 1  # torchrun sets it to 1 by itself
    if limit.isdecimal() and int(limit) >= least:
        return min(int(limit), cores)
    return max(1, cores // ranks)


def memory_bytes() -> int:
    """The machine's memory; or less, if a container or `ulimit -v` says so."""
    limits = [path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists()]
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(str(psutil.Process().rlimit(psutil.RLIMIT_AS)[0]))  # -1 if there is none
    return min([psutil.virtual_memory().total, *(int(n) for n in limits if n.isdigit())])


def kill_with_children(pid: int) -> None:
    """End a process that was started with `start_new_session`, and all that it has started."""
    with suppress(OSError, psutil.Error):
        if hasattr(os, "killpg"):  # which also reaches the children of one that has crashed
            os.killpg(pid, signal.SIGKILL)
            return
        for process in [*psutil.Process(pid).children(recursive=True), psutil.Process(pid)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
