"""Putting a program's rare work behind branches.

All lanes compute both sides of a `select`. Where one side is costly, such as drawing a new
obstacle, it goes behind "if any lane needs it". That changes the speed, and never a result.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from flappy.compiler.scalar.ordering import cost, depth_first, interleaved, longest_chains
from flappy.compiler.scalar.program import BOOL, Value, needed_by

Literal = tuple[Value, bool]  # a condition, and whether it holds
Variables = frozenset[Value] | None  # of a loop

_WORTH_A_BRANCH = 24  # in additions
_MOST_BRANCHES, _MOST_LITERALS, _DEEPEST = 64, 8, 3


class Branch(NamedTuple):
    """If the literal is true in no lane, the body is skipped."""

    literal: Literal
    body: list["Value | Branch"]
    results: dict[Value, Value | None]  # what later code reads, and its value if skipped, or 0


def schedule(results: Sequence[Value], inside: Variables = None) -> list[Value | Branch]:
    """All that the results need, except constants, inputs, and what is not `inside` their loop."""
    needed = depth_first(results, inside)
    values = [v for v in needed if (v.args or v.op == "loop") and (not inside or inside & v.free)]
    return _Scheduler(values, results, inside).order(values, ())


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


def when_needed(
    results: Sequence[Value], inside: Variables = None
) -> dict[Value, tuple[Literal, ...]]:
    """For each value, some literals that are true whenever a result depends on it.

    In `select(due, new, old)`, `new` is needed when `due` is true, and so is whatever only `new`
    reads. A value with several readers keeps the literals that they all have.
    """
    work = longest_chains(values := needed_by(results, inside))
    needs: dict[Value, tuple[Literal, ...]] = dict.fromkeys(results, ())
    for value in reversed(values):
        if inside and not inside & value.free:
            continue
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
    def __init__(self, values: list[Value], results: Sequence[Value], inside: Variables) -> None:
        self._branches, self._rare, self._variables = 0, set[Literal](), inside
        self._done = set(needed_by(results, inside)).difference(values)
        self._readers = Counter([*results, *(arg for value in values for arg in value.args)])
        needs = when_needed(results, inside)
        self._skippable = {v: _if_skipped(v) | dict.fromkeys(needs[v]) for v in values}

    def order(self, values: list[Value], inside: tuple[list[Literal], ...]) -> list[Value | Branch]:
        """Cut out the best branch, and then order what is before it, in it and after it."""
        may_branch = self._branches < _MOST_BRANCHES and len(inside) < _DEEPEST
        if best := may_branch and self._best_branch(values, inside):
            literal, body = best
            self._rare.add(literal)
            self._branches += 1
            rest = set(values).difference(body)
            first = rest.intersection(needed_by([literal[0], *body], self._variables))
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
        return interleaved(values)

    def _best_branch(
        self, values: list[Value], inside: tuple[list[Literal], ...]
    ) -> tuple[Literal, list[Value]] | None:
        computed, savings = self._done.union(values), Counter[Literal]()
        for value in values:
            savings.update(dict.fromkeys(self._skippable[value], cost(value)))
        bodies = {
            (condition, holds): self._body(values, (condition, holds))
            for (condition, holds), saving in savings.most_common(_MOST_LITERALS)
            if saving >= _WORTH_A_BRANCH
            and condition in computed
            and not any((condition, holds) in outer for outer in inside)
            and (condition, not holds) not in self._rare
        }
        saved = {literal: sum(map(cost, body)) for literal, body in bodies.items()}
        if not (worthwhile := [n for n in saved if saved[n] >= _WORTH_A_BRANCH]):
            return None
        # Of two that save nearly the same, `a and b` is rarer than `a`, and `a` than `not a`.
        literal = max(worthwhile, key=lambda n: saved[n] + 4 * len(_implied(*n)) + n[1])
        return literal, bodies[literal]

    def _body(self, values: list[Value], literal: Literal) -> list[Value]:
        """The costliest set of skippable values that one branch can hold.

        If a value that can't be skipped reads one that can, and is read by another, those two need
        separate branches. So a value's *stage* counts such crossings on the way to it.
        """
        stages: dict[Value, int] = {}
        bodies: dict[int, list[Value]] = {}
        for value in values:
            stage = max((stages.get(arg, 0) for arg in value.args), default=0)
            skippable, in_a_branch = literal in self._skippable[value], stage % 2 == 1
            stages[value] = stage if skippable == in_a_branch else stage + 1
            if skippable:
                bodies.setdefault(stages[value], []).append(value)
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
