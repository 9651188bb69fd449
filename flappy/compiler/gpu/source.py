"""A step as the source of a Triton kernel.

    play(columns..., tables and their lengths..., memory, actions, episodes, courses, start, stop)

Each thread has an episode, with its state in registers, and a block of threads stops when all its
episodes have. A large network's layers, and tensors that are indexed in play, go through `memory`.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from flappy.compiler.networks import GENES, TOTAL, Loop
from flappy.compiler.scalar.program import (
    BOOL,
    F32,
    F64,
    I64,
    LIBRARY_CALLS,
    Value,
    held_as,
    needed_by,
)
from flappy.compiler.scalar.schedule import Branch, schedule
from flappy.compiler.step import Step

_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^"}
_OPERATORS |= {"eq": "==", "lt": "<", "le": "<="}
_FORMS = {
    **{op: f"{{0}} {sign} {{1}}" for op, sign in _OPERATORS.items()},
    **{op: f"tl.{op}({{0}})" for op in ("abs", "floor", "ceil")},
    **{op: f"libdevice.{op}({{all}})" for op in LIBRARY_CALLS},
    **{op: f"tl.{op}imum({{0}}, {{1}}, tl.PropagateNan.ALL)" for op in ("min", "max")},
    "not": "{0} == 0",
    "fma": "tl.fma({0}, {1}, {2})",
    "select": "tl.where({0}, {1}, {2})",
    "shl": "{0} << ({1} & {last_bit})",
    "shr": "{0} >> ({1} & {last_bit})",
    "quotient": "{0} // tl.where({1} == 0, 1, {1})",
    "trunc": "tl.where({0} < 0, tl.ceil({0}), tl.floor({0}))",
    "convert": "{0}.to({type})",
    "bits": "{0}.to({type}, bitcast=True)",
    "checked": "{0}",
    # Adding this leaves no bits for a fraction.
    "round": "tl.where(tl.abs({0}) < {whole}, "
    "(tl.abs({0}) + {whole} - {whole}) * tl.where({0} < 0, -1, 1), {0})",
}
_ROUNDED_RIGHT = {
    "div": ("tl.div_rn({0}, {1})", "{0} / {1}"),
    "sqrt": ("tl.sqrt_rn({0})", "tl.sqrt({0})"),
}
_LOOK_EVERY = 8  # steps between a block's looks at whether anyone is playing


class Source(NamedTuple):
    text: str
    memory_words: int  # of 8 bytes, for each thread


def _type(name: str) -> str:
    return "tl.int1" if name == BOOL else f"tl.{name}"


def source(step: Step) -> Source:
    writer = _Writer(step)
    writer.kernel()
    return Source("\n".join(writer.lines) + "\n", writer.words)


class _Writer:
    def __init__(self, step: Step) -> None:
        self._step, self._indent, self.words = step, 0, 0
        self.lines: list[str] = []
        self._columns = {column.name: f"column{n}" for n, column in enumerate(step.columns)}
        self._tables = {name: f"table{n}" for n, name in enumerate(step.tables)}
        self._names: dict[Value, str] = {}

    def _say(self, *lines: str) -> None:
        self.lines += ("    " * self._indent + line for line in lines)

    @contextmanager
    def _block(self, header: str) -> Iterator[None]:
        self._say(f"{header}:")
        self._indent += 1
        yield
        self._indent -= 1

    def kernel(self) -> None:
        step = self._step
        numbers = [*(f"{table}_length" for table in self._tables.values()), "episodes", "courses"]
        numbers += ["start", "stop"]
        tensors = [*self._columns.values(), *self._tables.values(), "memory", "actions"]
        parameters = [*tensors, *numbers, "RECORD: tl.constexpr", "BLOCK: tl.constexpr"]
        self._say("import triton", "import triton.language as tl")
        self._say("from triton.language.extra import libdevice", "")
        self._say(f"@triton.jit(do_not_specialize={numbers})")
        with self._block(f"def play({', '.join(parameters)})"):
            self._say(
                "thread = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)",
                "real, episode = thread < episodes, tl.minimum(thread, episodes - 1)",
                "course, individual = episode % courses, episode // courses",
                "own = memory + tl.program_id(0).to(tl.int64) * BLOCK * WORDS",
            )
            state = self._load_columns()
            self._say(f"alive, time = real & ({state['cause', 0]} == 0), start")
            with self._block("while (time < stop) & (tl.max(alive.to(tl.int32)) > 0)"):
                with self._block(f"for now in range(time, tl.minimum(time + {_LOOK_EVERY}, stop))"):
                    self._one_step(state)
                self._say(f"time += {_LOOK_EVERY}")
            for name, index in step.updates:
                self._say(f"tl.store({self._address(name, index)}, {state[name, index]}, real)")
        self.lines = [line.replace("WORDS", str(2 * self.words)) for line in self.lines]

    def _address(self, name: str, index: int | str) -> str:
        column = next(column for column in self._step.columns if column.name == name)
        return f"{self._columns[name]} + {column.owner} * {column.size} + {index}"

    def _load_columns(self) -> dict[tuple[str, int], str]:
        inputs = [value for value in needed_by(self._step.results) if value.op == "input"]
        places = dict.fromkeys([*self._step.updates, *(value.detail for value in inputs)])
        state = {(name, i): f"{self._columns[name]}_{i}" for name, i in places}
        types = {column.name: _type(held_as(column.dtype)) for column in self._step.columns}
        for (name, i), variable in state.items():
            self._say(f"{variable} = tl.load({self._address(name, i)}).to({types[name]})")
        self._names |= {value: state[value.detail] for value in inputs}
        return state

    def _one_step(self, state: dict[tuple[str, int], str]) -> None:
        step = self._step
        self._emit(schedule(step.results))
        with self._block("if RECORD"):
            self._say("place = (now - start).to(tl.int64) * episodes + episode")
            for index, action in enumerate(step.actions):
                address = f"actions + place * {len(step.actions)} + {index}"
                self._say(f"tl.store({address}, {self._name(action)}, alive)")
        for place, value in step.updates.items():  # all at once, as one may be another's old value
            self._say(f"new_{state[place]} = tl.where(alive, {self._name(value)}, {state[place]})")
        self._say(*(f"{state[place]} = new_{state[place]}" for place in step.updates))
        self._say(f"alive &= {state['cause', 0]} == 0")

    def _name(self, value: Value) -> str:
        return _constant(value.detail, value.type) if value.is_constant else self._names[value]

    def _emit(self, items: Sequence[Value | Branch], prefix: str = "v") -> None:
        for item in items:
            if isinstance(item, Branch):
                self._branch(item, prefix)
            elif item.op in ("array", "layer"):
                self._names[item] = getattr(self, f"_{item.op}")(item)
            else:
                self._say(f"{prefix}{item.number} = {self._expression(item)}")
                self._names[item] = f"{prefix}{item.number}"

    def _branch(self, branch: Branch, prefix: str) -> None:
        condition, holds = branch.literal
        for value, other in branch.results.items():
            if value.op not in ("array", "layer"):
                skipped = self._name(other) if other else _constant(0, value.type)
                self._say(f"{prefix}{value.number} = {skipped}")
        needed = f"alive & ({self._name(condition)} == {int(holds)})"
        with self._block(f"if tl.max(({needed}).to(tl.int32)) > 0"):
            self._emit(branch.body, prefix)

    def _expression(self, value: Value) -> str:
        args, wide = [*map(self._name, value.args)], value.type in (I64, F64)
        if value.op == "load":
            table = self._tables[value.detail[0]]
            index = f"tl.minimum(tl.maximum({args[0]}, 0), {table}_length - 1)"
            return f"tl.load({table} + {index}).to({_type(value.type)})"
        if value.op == "element":
            array, place = value.args
            last = len(array.args) - 1
            index = (
                place.detail
                if place.is_constant
                else f"tl.minimum(tl.maximum({args[1]}, 0), {last})"
            )
            return f"tl.load({args[0]} + {index} * BLOCK)"
        form = _ROUNDED_RIGHT[value.op][wide] if value.op in _ROUNDED_RIGHT else _FORMS[value.op]
        whole = _constant(2.0 ** (52 if wide else 23), value.type)
        return form.format(
            *args,
            all=", ".join(args),
            type=_type(value.type),
            last_bit=63 if wide else 31,
            whole=whole,
        )

    def _allocate(self, type: str, count: int) -> str:
        """The address of this thread's first number. Its next is BLOCK further on."""
        start, self.words = (
            self.words,
            self.words + (count if type in (I64, F64) else -(-count // 2)),
        )
        pointer = f"(own + {2 * start} * BLOCK).to(tl.pointer_type({_type(type)}))"
        return f"({pointer} + tl.arange(0, BLOCK))"

    def _array(self, value: Value) -> str:
        first = self._allocate(value.type, len(value.args))
        for index, element in enumerate(value.args):
            self._say(f"tl.store({first} + {index} * BLOCK, {self._name(element)})")
        return first

    def _layer(self, value: Value) -> str:
        layer: Loop = value.detail
        inputs, outputs, taps = (
            self._names[value.args[0]],
            self._allocate(F32, layer.size),
            len(layer.taps),
        )
        genes, name = self._address(GENES, layer.start), f"layer{value.number}_"
        unit, position, tap, total = (name + word for word in ("unit", "position", "tap", "total"))
        with (
            self._block(f"for {unit} in range({layer.units})"),
            self._block(f"for {position} in range({len(layer.positions)})"),
        ):
            self._say(f"{total} = tl.load({genes} + {layer.units * taps} + {unit})")
            with self._block(f"for {tap} in range({taps})"):
                place = f"{_entry(layer.positions, position)} + {_entry(layer.taps, tap)}"
                weight = f"tl.load({genes} + {unit} * {taps} + {tap})"
                self._say(
                    f"{total} = tl.fma({weight}, tl.load({inputs} + ({place}) * BLOCK), {total})"
                )
            self._names[value.program.input((TOTAL, 0), F32)] = total
            self._emit(schedule([layer.activation]), name)
            place = f"{unit} * {layer.unit_stride} + {position} * {layer.position_stride}"
            self._say(f"tl.store({outputs} + ({place}) * BLOCK, {self._name(layer.activation)})")
        return outputs


def _entry(numbers: Sequence[int], index: str) -> str:
    """An expression for `numbers[index]`, if they count along the axes of a grid."""
    stride = numbers[1] if len(numbers) > 1 else 0
    run = next((i for i, number in enumerate(numbers) if number != i * stride), len(numbers))
    if run == len(numbers):
        return f"{index} * {stride}"
    return f"{index} % {run} * {stride} + {_entry(numbers[::run], f'({index} // {run})')}"


def _constant(number: float, type: str) -> str:
    if type in (F32, F64) and (number == 0 or not math.isfinite(number)):  # -0.0, NaN or infinity
        number = f"float('{number}')"  # type: ignore[assignment]
    return f"tl.full([BLOCK], {number}, {_type(type)})"
