"""What operations cost, and an order for them that keeps a processor busy."""

import heapq
from collections.abc import Sequence

from flappy.compiler.scalar.program import LIBRARY_CALLS, Value, needed_by

_COSTS = {"div": 4, "sqrt": 4, "load": 8, "element": 8, "quotient": 6}
_COSTS |= dict.fromkeys(LIBRARY_CALLS, 100)
_WAIT, _SLOW_WAIT = 2, 8  # for a result, in operations on all the lanes


def cost(value: Value) -> int:
    """In additions."""
    if value.op == "loop":
        return value.detail.cost
    if value.op in ("load", "element") and value.args[-1].uniform:
        return 1
    return len(value.args) if value.op == "array" else _COSTS.get(value.op, 1)


def longest_chains(values: list[Value]) -> dict[Value, int]:
    """For each value, the cost of the longest chain of operations that ends in it."""
    work: dict[Value, int] = {}
    for value in values:
        work[value] = cost(value) + max((work.get(arg, 0) for arg in value.args), default=0)
    return work


def depth_first(results: Sequence[Value], inside: frozenset[Value] | None) -> list[Value]:
    """Each value just before its first use, so that few wait in registers."""
    done: dict[Value, None] = {}
    work = longest_chains(needed_by(results, inside))
    waiting = list(reversed(results))
    while waiting:
        missing = [arg for arg in waiting[-1].args if arg in work and arg not in done]
        if missing:
            waiting += sorted(missing, key=work.__getitem__)
        else:
            done[waiting.pop()] = None
    return list(done)


def interleaved(values: list[Value]) -> list:
    """In the given order, except that later values fill the wait for an earlier one's result."""
    rank = {value: place for place, value in enumerate(values)}
    missing = {value: len({arg for arg in value.args if arg in rank}) for value in values}
    readers: dict[Value, list[Value]] = {value: [] for value in values}
    for value in values:
        for arg in dict.fromkeys(value.args):
            readers.get(arg, []).append(value)
    # Two heaps: values whose arguments are on their way, by when; and ready ones, by rank.
    due = [(0, rank[value]) for value in values if not missing[value]]
    ready: list[int] = []
    done_at: dict[Value, int] = {}
    now = 0
    while due or ready:
        now = now if ready else max(now, due[0][0])
        while due and due[0][0] <= now:
            heapq.heappush(ready, heapq.heappop(due)[1])
        value = values[heapq.heappop(ready)]
        done_at[value] = now + (_SLOW_WAIT if value.op in ("div", "sqrt") else _WAIT)
        now += 1
        for reader in readers[value]:
            missing[reader] -= 1
            if not missing[reader]:
                heapq.heappush(due, (max(done_at.get(arg, 0) for arg in reader.args), rank[reader]))
    return list(done_at)
