"""A step as the source of a Triton kernel.

    play(columns..., tables and their lengths..., memory, actions, episodes, courses, start, stop)

Each thread has an episode, with its state in registers, and a block of threads stops when all its
episodes have. Arrays go through `memory`, and a column that is used as one stays in its tensor.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from flappy.compiler.scalar.loops import Loop
from flappy.compiler.scalar.program import BOOL, F32, F64, I64, LIBRARY_CALLS, Value, held_as
from flappy.compiler.scalar.schedule import Branch, schedule
from flappy.compiler.step import Place, Step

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
    "lshr": "({0}.to(tl.uint64) >> ({1} & 63).to(tl.uint64)).to(tl.int64)",
    "popcount": "libdevice.popc({0}).to(tl.int64)",
    "quotient": "{0} // tl.where({1} == 0, 1, {1})",
    "trunc": "tl.where({0} < 0, tl.ceil({0}), tl.floor({0}))",
    "convert": "{0}.to({type})",
    "bits": "{0}.to({type}, bitcast=True)",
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


class _Array(NamedTuple):
    first: str  # the address of this thread's first number
    stride: str
    size: int
    type: str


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
        self._names: dict[Value, Any] = {}  # an expression, an _Array, or a loop's results
        self._active, self._count = "alive", itertools.count()
        self._arrays = {value.detail for value in step.values if value.op == "column"}
        self._arrays |= {*step.patches, *step.rewrites}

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
            for name, index in (place for place in step.updates if place in state):
                self._say(f"tl.store({self._address(name, index)}, {state[name, index]}, real)")
        self.lines = [line.replace("WORDS", str(2 * self.words)) for line in self.lines]

    def _address(self, name: str, index: int | str) -> str:
        column = next(column for column in self._step.columns if column.name == name)
        return f"{self._columns[name]} + {column.owner} * {column.size} + {index}"

    def _column(self, name: str) -> _Array:
        column = next(column for column in self._step.columns if column.name == name)
        return _Array(f"({self._address(name, 0)})", "1", column.size, held_as(column.dtype))

    def _load_columns(self) -> dict[Place, str]:
        """Those that stay in registers."""
        inputs = [value for value in self._step.values if value.op == "input"]
        places = dict.fromkeys([*self._step.updates, *(value.detail for value in inputs)])
        state = {(n, i): f"{self._columns[n]}_{i}" for n, i in places if n not in self._arrays}
        for (name, i), variable in state.items():
            self._say(f"{variable} = {_read(self._column(name), str(i))}")
        self._names |= {value: state[value.detail] for value in inputs if value.detail in state}
        return state

    def _one_step(self, state: dict[Place, str]) -> None:
        step = self._step
        self._emit(schedule(step.results))
        with self._block("if RECORD"):
            self._say("place = (now - start).to(tl.int64) * episodes + episode")
            for index, action in enumerate(step.actions):
                address = f"actions + place * {len(step.actions)} + {index}"
                self._say(f"tl.store({address}, {self._name(action)}, alive)")
        # All are read before any is written, as one may be another's old value.
        new = {place: self._held(self._name(value)) for place, value in step.updates.items()}
        stores = [(name, str(i), value) for (name, i), value in new.items() if name in self._arrays]
        for name, pairs in step.patches.items():
            for where, value in pairs:
                place = self._index(self._column(name), where)
                stores.append((name, self._held(place), self._held(self._name(value))))
        for name, place, held in stores:
            self._say(_write(self._column(name), place, held, "alive"))
        for name, array in step.rewrites.items():
            self._copy(self._name(array), self._column(name), "alive")
        self._say(*(f"{v} = tl.where(alive, {new[p]}, {v})" for p, v in state.items() if p in new))
        self._say(f"alive &= {state['cause', 0]} == 0")

    def _held(self, expression: str) -> str:
        """A new variable for it."""
        self._say(f"{(name := f'held{next(self._count)}')} = {expression}")
        return name

    def _name(self, value: Value) -> Any:
        if value.is_constant:
            return _constant(value.detail, value.type)
        if value.op == "column":
            return self._column(value.detail)
        if value.op == "input" and value.detail[0] in self._arrays:
            return _read(self._column(value.detail[0]), str(value.detail[1]))
        return self._names[value]

    def _emit(self, items: Sequence[Value | Branch]) -> None:
        for item in items:
            if isinstance(item, Branch):
                self._branch(item)
            elif item.op == "loop":
                self._names[item] = self._loop(item.detail)
            elif item.size:
                self._names[item] = (
                    self._row(item) if item.op == "array" else self._expression(item)
                )
            else:
                self._say(f"v{item.number} = {self._expression(item)}")
                self._names[item] = f"v{item.number}"

    def _branch(self, branch: Branch) -> None:
        condition, holds = branch.literal
        for value, other in branch.results.items():
            if not value.size and value.op != "loop":
                skipped = self._name(other) if other else _constant(0, value.type)
                self._say(f"v{value.number} = {skipped}")
        needed = f"{self._active} & ({self._name(condition)} == {int(holds)})"
        with self._block(f"if tl.max(({needed}).to(tl.int32)) > 0"):
            self._emit(branch.body)

    def _expression(self, value: Value) -> Any:
        args, wide = [*map(self._name, value.args)], value.type in (I64, F64)
        match value.op:
            case "load":
                table = self._tables[value.detail[0]]
                index = f"tl.minimum(tl.maximum({args[0]}, 0), {table}_length - 1)"
                return f"tl.load({table} + {index}).to({_type(value.type)})"
            case "element":
                return _read(args[0], self._index(args[0], value.args[1]))
            case "result":
                return args[0][value.detail]
            case "checked":
                return args[0]
        form = _ROUNDED_RIGHT[value.op][wide] if value.op in _ROUNDED_RIGHT else _FORMS[value.op]
        whole = _constant(2.0 ** (52 if wide else 23), value.type)
        return form.format(
            *args,
            all=", ".join(args),
            type=_type(value.type),
            last_bit=63 if wide else 31,
            whole=whole,
        )

    def _index(self, array: _Array, index: Value) -> str:
        if index.uniform and index.within(0, array.size - 1):
            return self._name(index)
        return f"tl.minimum(tl.maximum({self._name(index)}, 0), {array.size - 1})"

    def _allocate(self, like: Value) -> _Array:
        pointer = f"(own + {2 * self.words} * BLOCK).to(tl.pointer_type({_type(like.type)}))"
        self.words += like.size if like.type in (I64, F64) else -(-like.size // 2)
        return _Array(f"({pointer} + tl.arange(0, BLOCK))", "BLOCK", like.size, like.type)

    def _row(self, value: Value) -> _Array:
        array = self._allocate(value)
        self._say(*(_write(array, str(i), self._name(x)) for i, x in enumerate(value.args)))
        return array

    def _copy(self, source: _Array, target: _Array, mask: str | None = None) -> None:
        with self._block(f"for copied in range({target.size})"):
            self._say(_write(target, "copied", _read(source, "copied"), mask))

    def _loop(self, loop: Loop) -> dict[int, Any]:
        """Its results, by their slots."""
        slots: dict[int, Any] = loop.slots
        own: dict[Value, Any] = {
            variable: self._allocate(variable) if variable.size else self._held(self._name(first))
            for variable, first in slots.values()
        }
        for variable, first in slots.values():
            if variable.size and first:
                self._copy(self._name(first), own[variable])
        outside, number = (dict(self._names), self._active), self._held("0")
        mask, header = None, f"while {number} < {loop.rounds}"
        if loop.conditional:
            self._say(f"{own[loop.carried[0]]} &= {self._active}")
            mask = self._active = own[loop.carried[0]]
            header = f"while ({number} < {loop.rounds}) & (tl.max({mask}.to(tl.int32)) > 0)"
        with self._block(header):
            self._names |= own | {loop.counter: self._held(f"{_constant(0, 'int32')} + {number}")}
            self._emit(schedule(loop.results, loop.variables))
            for index, value in loop.stores:
                array = self._name(loop.array)  # type: ignore[arg-type]
                self._say(_write(array, self._index(array, index), self._name(value)))
            nexts = dict(zip(loop.carried, map(self._name, loop.nexts), strict=True))
            for variable, new in nexts.items():  # a thread whose loop has ended keeps what it had
                if variable.size:
                    self._copy(new, own[variable], mask)
                else:
                    nexts[variable] = self._held(
                        f"tl.where({mask}, {new}, {own[variable]})" if mask else new
                    )
            self._say(*(f"{own[v]} = {new}" for v, new in nexts.items() if not v.size))
            self._say(f"{number} += 1")
        self._names, self._active = outside
        return {slot: own[variable] for slot, (variable, _) in slots.items()}


def _read(array: _Array, index: str) -> str:
    return f"tl.load({array.first} + {index} * {array.stride}).to({_type(array.type)})"


def _write(array: _Array, index: str, value: str, mask: str | None = None) -> str:
    return f"tl.store({array.first} + {index} * {array.stride}, {value}, {mask})"


def _constant(number: float, type: str) -> str:
    if type in (F32, F64) and (number == 0 or not math.isfinite(number)):  # -0.0, NaN or infinity
        number = f"float('{number}')"  # type: ignore[assignment]
    return f"tl.full([BLOCK], {number}, {_type(type)})"
