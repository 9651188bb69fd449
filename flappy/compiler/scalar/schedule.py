"""The order in which to compute a program, with rare work behind branches.

All lanes compute both sides of a `select`. Where one side is costly, such as drawing a new
obstacle, it goes behind "if any lane needs it". That changes the speed, and never a result.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from flappy.compiler.scalar.program import BOOL, Value, needed_by

Literal = tuple[Value, bool]  # a condition, and whether it holds

LIBRARY_CALLS = ("sin", "cos", "exp", "log", "erf", "fmod")
_COSTS = {"div": 4, "sqrt": 4, "load": 8, "element": 8, "quotient": 6, "layer": 1000}
_COSTS |= dict.fromkeys(LIBRARY_CALLS, 100)
_WORTH_A_BRANCH = 24  # in additions
_WAIT, _SLOW_WAIT = 2, 8  # for a result, in operations on all the lanes
_MOST_BRANCHES, _MOST_LITERALS, _DEEPEST = 64, 8, 3


class Branch(NamedTuple):
    """If the literal is true in no lane, the body is skipped."""

    literal: Literal
    body: list["Value | Branch"]
    results: dict[Value, Value | None]  # what later code reads, and its value if skipped, or 0


def cost(value: Value) -> int:
    return len(value.args) if value.op == "array" else _COSTS.get(value.op, 1)


def schedule(results: Sequence[Value]) -> list[Value | Branch]:
    """Everything that the results need, except constants and inputs."""
    values = [value for value in _depth_first(results) if value.args]
    return _Scheduler(values, results).order(values, ())


def _longest_chains(values: list[Value]) -> dict[Value, int]:
    """For each value, the cost of the longest chain of operations that ends in it."""
    work: dict[Value, int] = {}
    for value in values:
        work[value] = cost(value) + max((work[arg] for arg in value.args), default=0)
    return work


def _depth_first(results: Sequence[Value]) -> list[Value]:
    """Each value just before its first use, so that few wait in registers."""
    done: dict[Value, None] = {}
    work = _longest_chains(needed_by(results))
    waiting = list(reversed(results))
    while waiting:
        missing = [arg for arg in waiting[-1].args if arg not in done]
        if missing:
            waiting += sorted(missing, key=work.__getitem__)
        else:
            done[waiting.pop()] = None
    return list(done)


def _interleaved(values: list[Value]) -> list:
    """In the given order, except that later values fill the wait for an earlier one's result."""
    rank = {value: place for place, value in enumerate(values)}
    missing = {value: len({arg for arg in value.args if arg in rank}) for value in values}
    readers: dict[Value, list[Value]] = {value: [] for value in values}
    for value in values:
        for arg in dict.fromkeys(value.args):
            readers.get(arg, []).append(value)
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


def _implied(condition: Value, holds: bool) -> list[Literal]:
    """This literal, and others that follow from it."""
    found = [(condition, holds)]
    for value, truth in found:
        if value.op == "not":
            found.append((value.args[0], not truth))
        elif value.op == ("and" if truth else "or") and len(found) < _MOST_LITERALS:
            found += [(arg, truth) for arg in value.args]
    return [literal for literal in found if literal[0].op != "not"]


def _if_skipped(value: Value) -> dict[Literal, Value | None]:
    """The literals without which this value is known at no cost, and what it is then."""
    if value.op == "select":
        condition, yes, no = value.args
        sides = ((True, no), (False, yes))
        return {literal: other for holds, other in sides for literal in _implied(condition, holds)}
    if value.op == "and" and value.type == BOOL:
        return dict.fromkeys(_implied(value, True)[1:])
    return {}


def when_needed(results: Sequence[Value]) -> dict[Value, tuple[Literal, ...]]:
    """For each value, some literals that are true whenever a result depends on it."""
    work = _longest_chains(values := needed_by(results))
    needs: dict[Value, tuple[Literal, ...]] = dict.fromkeys(results, ())
    for value in reversed(values):
        extras: list[list[Literal]] = [[] for _ in value.args]
        if value.op == "select":
            extras[1:] = (_implied(value.args[0], holds) for holds in (True, False))
        elif value.op in ("and", "or") and value.type == BOOL:  # the quicker one is asked first
            first = int(work[value.args[1]] < work[value.args[0]])
            extras[1 - first] = _implied(value.args[first], value.op == "and")
        for arg, extra in zip(value.args, extras, strict=True):
            here = (*needs[value], *extra)[:_MOST_LITERALS]
            needs[arg] = tuple(dict.fromkeys(n for n in needs.get(arg, here) if n in here))
    return needs


class _Scheduler:
    def __init__(self, values: list[Value], results: Sequence[Value]) -> None:
        self._branches, self._done, self._rare = 0, set[Value](), set[Literal]()
        self._readers = Counter([*results, *(arg for value in values for arg in value.args)])
        needs = when_needed(results)
        self._skippable = {v: _if_skipped(v) | dict.fromkeys(needs[v]) for v in values}

    def order(self, values: list[Value], inside: tuple[list[Literal], ...]) -> list[Value | Branch]:
        here, savings = set(values), Counter[Literal]()
        for value in values if self._branches < _MOST_BRANCHES and len(inside) < _DEEPEST else ():
            savings.update(dict.fromkeys(self._skippable[value], cost(value)))
        bodies = {
            literal: self._body(values, literal)
            for literal, saving in savings.most_common(_MOST_LITERALS)
            if saving >= _WORTH_A_BRANCH
            and (literal[0] in here or literal[0] in self._done or not literal[0].args)
            and not any(literal in outer for outer in inside)
            and (literal[0], not literal[1]) not in self._rare
        }
        saved = {literal: sum(map(cost, body)) for literal, body in bodies.items()}
        if worthwhile := [literal for literal in saved if saved[literal] >= _WORTH_A_BRANCH]:
            # Of two that save nearly the same, `a and b` is rarer than `a`, and `a` than `not a`.
            literal = max(worthwhile, key=lambda n: saved[n] + 4 * len(_implied(*n)) + n[1])
            body = bodies[literal]
            self._rare.add(literal)
            self._branches += 1
            rest = here.difference(body)
            first = rest.intersection(needed_by([literal[0], *body]))
            rest -= first
            return [
                *self.order([value for value in values if value in first], inside),
                Branch(
                    literal,
                    self.order(body, (*inside, _implied(*literal))),
                    self._results(body, literal),
                ),
                *self.order([value for value in values if value in rest], inside),
            ]
        self._done.update(values)
        return _interleaved(values)

    def _body(self, values: list[Value], literal: Literal) -> list[Value]:
        """The costliest set of skippable values that no other value lies between."""
        stages: dict[Value, int] = {}  # odd inside a branch, and even between two
        bodies: dict[int, list[Value]] = {}
        for value in values:
            stage = max(stages.get(arg, 0) for arg in value.args)
            skippable = literal in self._skippable[value]
            stages[value] = stage = stage + (stage % 2 != skippable)
            if skippable:
                bodies.setdefault(stage, []).append(value)
        return max(bodies.values(), key=lambda body: sum(map(cost, body)))

    def _results(self, body: Iterable[Value], literal: Literal) -> dict[Value, Value | None]:
        skipped: dict[Value, Value | None] = {}
        read_inside = Counter[Value]()
        for value in body:
            other = self._skippable[value][literal]
            skipped[value] = other and skipped.get(other, other)
            read_inside.update(value.args)
        conditions = {value for value in skipped if value.type == BOOL}  # later branches read them
        return {
            value: other
            for value, other in skipped.items()
            if value in conditions or self._readers[value] > read_inside[value]
        }
