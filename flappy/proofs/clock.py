"""The period with which a game's rules read the time.

The time never repeats, but what most rules make of it does: `time % 10`, `time < 50`, or the place
of the next pipe. To find that period, each value of the step is given the *line* that it follows as
the time grows. `time // 10` rises by 1/10 a step, and `time - 10 * (time // 10)` is level.
"""

import math
from fractions import Fraction
from typing import NamedTuple

from flappy.compiler.scalar.program import I32, LIMITS, Value, needed_by
from flappy.games.game import MAX_STEPS

TIME = ("steps", 0)
_LOW_BITS = 2**32 - 1


class Clock(NamedTuple):
    """From step `start` on, the rules do the same every `period` steps."""

    start: int = 0
    period: int = 1

    def phase(self, time: int) -> int:
        """The first time that the rules can't tell from this one."""
        return time if time < self.start else self.start + (time - self.start) % self.period


NEVER_REPEATS = Clock(MAX_STEPS)


def clock_of(results: list[Value]) -> Clock:
    """The clock of these values, which must have been traced for MAX_STEPS."""
    lines: dict[Value, _Line] = {}
    for value in needed_by(results):
        lines[value] = _line(value, lines)
    return _level(results[0], [lines[value] for value in results]).clock


class _Line(NamedTuple):
    """A value is `slope * time`, plus an offset in this range that repeats with the clock."""

    slope: Fraction | int
    low: Fraction | int
    high: Fraction | int
    clock: Clock
    wrapped: bool = False  # it may have overflowed, so this holds only for its low 32 bits

    def within(self, low: int, high: int) -> bool:
        rise = self.slope * MAX_STEPS
        return low <= self.low + min(rise, 0) and self.high + max(rise, 0) <= high

    def times(self, factor: Fraction | int) -> "_Line":
        low, high = sorted((self.low * factor, self.high * factor))
        return self._replace(slope=self.slope * factor, low=low, high=high)

    def plus(self, other: "_Line") -> "_Line":
        sums = (self.slope + other.slope, self.low + other.low, self.high + other.high)
        return _Line(*sums, _common([self.clock, other.clock]), self.wrapped or other.wrapped)

    def floor_divided(self, divisor: int) -> "_Line":
        line = self.times(Fraction(1, divisor))
        clock = _common([line.clock, Clock(period=line.slope.denominator)])
        return line._replace(low=line.low - 1, clock=NEVER_REPEATS if self.wrapped else clock)

    def settled(self) -> Clock:
        """The clock from whose start this value has the sign of its slope."""
        crossing = max(-self.low / Fraction(self.slope), -self.high / Fraction(self.slope))
        return _common([self.clock, Clock(math.floor(crossing) + 1)])


def _common(clocks: list[Clock]) -> Clock:
    start = max((clock.start for clock in clocks), default=0)
    period = math.lcm(*(clock.period for clock in clocks))
    return Clock(start, period) if start + period < MAX_STEPS else NEVER_REPEATS


def _level(value: Value, args: list[_Line]) -> _Line:
    """Any operation repeats if all of its arguments do."""
    clocks = [NEVER_REPEATS if arg.slope or arg.wrapped else arg.clock for arg in args]
    low, high = (0, 0) if value.is_float else (value.low, value.high)
    return _Line(0, low, high, _common(clocks))


def _line(value: Value, lines: dict[Value, _Line]) -> _Line:
    if value.op == "input" and value.detail == TIME:
        return _Line(1, 0, 0, Clock())
    op, args = value.op, value.args
    given = [lines[arg] for arg in args]
    dividend, divisor = value.program.quotients.get(value, (None, value))
    if dividend in lines and divisor.is_constant:
        op, args, given = "//", (dividend, divisor), [lines[dividend]]
    rises = any(line.slope or line.wrapped for line in given)
    whole = not any(x.is_float for x in (value, *args))
    if not (line := rises and whole and _followed(op, args, given)):
        return _level(value, given)
    fits = line.within(*LIMITS[value.type])
    if value.type == I32 and not (fits or line.slope):  # it wraps in the same way in each period
        return _Line(0, value.low, value.high, line.clock)
    return line._replace(wrapped=not fits or (line.wrapped and value.type != I32))


def _followed(op: str, args: tuple[Value, ...], lines: list[_Line]) -> _Line | None:
    """The line of an operation on whole numbers, or None if there is no rule for it."""
    a, b = lines[0], lines[-1]
    number = args[-1].detail if args[-1].is_constant else None
    if op == "convert":
        return a
    if op in ("add", "sub"):
        return a.plus(b if op == "add" else b.times(-1))
    if op == "mul" and number is not None:
        return a.times(number)
    if op in ("//", "shr") and number and number > 0:
        return a.floor_divided(number if op == "//" else 2**number)
    if op == "and" and number == _LOW_BITS and a.within(0, _LOW_BITS):
        return a._replace(wrapped=False)
    if op == "and" and number and 0 < number <= _LOW_BITS:
        period = Fraction(a.slope, 2 ** number.bit_length()).denominator
        return _Line(0, 0, number, _common([a.clock, Clock(period=period)]))
    if op in ("eq", "lt", "le", "min", "max") and not (a.wrapped or b.wrapped):
        return _compared(op, a, b)
    if op == "select":
        return _selected(*lines)
    return None


def _compared(op: str, a: _Line, b: _Line) -> _Line:
    """Of two lines with different slopes, the steeper one is in the end always the greater."""
    lead = b.plus(a.times(-1))
    if not lead.slope:
        return _either(a, b) if op in ("min", "max") else _Line(0, 0, 1, lead.clock)
    if op in ("min", "max"):
        return (a if (lead.slope > 0) == (op == "min") else b)._replace(clock=lead.settled())
    answer = int(op != "eq" and lead.slope > 0)
    return _Line(0, answer, answer, lead.settled())


def _selected(condition: _Line, yes: _Line, no: _Line) -> _Line | None:
    if condition.low == condition.high:
        line = yes if condition.low else no
    elif yes.slope == no.slope:
        line = _either(yes, no)
    else:
        return None
    return line._replace(clock=_common([line.clock, condition.clock]))


def _either(a: _Line, b: _Line) -> _Line:
    return a.plus(b)._replace(slope=a.slope, low=min(a.low, b.low), high=max(a.high, b.high))
