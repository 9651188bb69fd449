"""The kernel: a loop of steps, in which an episode that ends gives its lane to the next.

    play(addresses, memory, waiting, count, courses, episodes, start, stop, run, actions)

It plays the `count` episodes listed at `waiting`, each from step `start` until it ends or reaches
step `stop`. `addresses` has an address for each column, and then an address and a length for each
table. `actions` is null, or int32 [stop - start, episodes, len(step.actions)] to be filled in.
A lane takes up to `run` episodes from the list at a time, so that it can keep one individual's
weights for several. If the step's own loops have taken long, it returns early, with some episodes
short of `stop`.
"""

import functools
from typing import Any

import numpy as np
from llvmlite import ir

from flappy.compiler.cpu.builder import BYTE, IN_TENSOR, INT32, INT64, Builder
from flappy.compiler.cpu.loops import emit_loop
from flappy.compiler.cpu.memory import InLanes, InTensor, Memory
from flappy.compiler.cpu.products import OWNER, WEIGHTS
from flappy.compiler.cpu.stores import emit_step
from flappy.compiler.cpu.values import Emitter
from flappy.compiler.scalar.listing import everything_in
from flappy.compiler.scalar.program import GENES, I32, held_as
from flappy.compiler.step import Column, Step

_WORK_A_CALL = 2**28  # of loops of unknown length: a few hundredths of a second, for Ctrl-C's sake
_SMALL_GAP = 64  # genes; copying those is as quick as skipping them
_POINTERS = (INT64, BYTE, INT64)
_SIGNATURE = ir.FunctionType(
    ir.VoidType(), [*(t.as_pointer() for t in _POINTERS), *[INT32] * 6, INT32.as_pointer()]
)
# What each lane has besides its columns.
_IN_USE = "lane.in use"  # a mask
_EPISODE, _ACTION = "lane.episode", "lane.action"
_NEXT, _END = "lane.next", "lane.end"  # its run of the waiting episodes


def build(step: Step, lanes: int, on_arm: bool) -> ir.Module:
    """A module with `play`, and with `memory_bytes`, which says how much memory that needs."""
    module = ir.Module()
    play = ir.Function(module, _SIGNATURE, "play")
    play.attributes.add("nounwind")
    for pointer in play.args[:3]:
        pointer.add_attribute("noalias")
    needed = _Loop(step, play, lanes, on_arm).build()
    size = ir.Function(module, ir.FunctionType(INT64, []), "memory_bytes")
    ir.IRBuilder(size.append_basic_block()).ret(INT64(needed))
    return module


def in_lanes(step: Step, column: Column) -> list[range]:
    """The parts of a column that are copied into a lane. A wide layer's weights are not."""
    if column.name != GENES or not any(loop.product for loop in step.loops):
        return [] if column.in_place else [range(column.size)]
    read = np.zeros(column.size, bool)
    for value in everything_in(step.results, products=False):
        if value.op == "input" and value.detail[0] == GENES:
            read[value.detail[1]] = True
        elif value.op == "element" and value.args[0].detail == GENES:
            read[max(0, value.args[1].low) : value.args[1].high + 1] = True
    places = np.flatnonzero(read)
    parts = np.split(places, np.flatnonzero(np.diff(places) > _SMALL_GAP) + 1)
    return [range(part[0], part[-1] + 1) for part in parts if len(part)]


class _Loop:
    def __init__(self, step: Step, play: ir.Function, lanes: int, on_arm: bool) -> None:
        self._addresses, memory, self._waiting, self._count, self._courses, *rest = play.args
        self._episodes, self._start, self._stop, self._run, self._actions = rest
        self._step, self._b = step, (b := Builder(play, memory, lanes, on_arm))
        held = [column for column in step.columns if not column.in_place]
        self._offsets = {
            c.name: b.allocate(held_as(c.dtype), c.size) for c in held if c.name != GENES
        }
        own = (_IN_USE, _EPISODE, OWNER, _NEXT, _END)
        self._offsets |= {name: b.allocate(I32) for name in own}
        self._offsets[_ACTION] = b.allocate(I32, len(step.actions))
        self._memory = Memory(b, self._offsets[_EPISODE], self._offsets[_IN_USE])
        self._emitter = Emitter(b, self._memory, emit_loop)  # it may copy all that is before it
        self._offsets |= {c.name: b.allocate(c.dtype, c.size) for c in held if c.name == GENES}
        self._name_arrays()

    def _name_arrays(self) -> None:
        b, step, named = self._b, self._step, self._memory.named
        named[OWNER] = InLanes(self._offsets[OWNER], I32, 1)
        for number, (name, dtype, size, *_, in_place) in enumerate(step.columns):
            whole = InTensor(self._address(number), dtype, size, has_rows=True)
            named[name] = whole if in_place else InLanes(self._offsets[name], held_as(dtype), size)
            if name == GENES:
                named[WEIGHTS] = whole
        dtypes = dict(value.detail for value in step.values if value.op == "load")
        for number, (name, table) in enumerate(step.tables.items()):
            address, length = (self._address(len(step.columns) + 2 * number + n) for n in (0, 1))
            size = b.trunc(length, INT32) if table is None else len(table)
            named[name] = InTensor(address, dtypes[name], size, has_rows=False)

    def _is_tired(self) -> Any:
        if not any(loop.conditional for loop in self._step.loops):
            return ir.IntType(1)(0)
        return self._b.icmp_signed(">", self._b.load(self._memory.work), INT64(_WORK_A_CALL))

    def build(self) -> int:
        b = self._b
        turn, unfinished = b.alloca(INT32), b.alloca(INT32)
        for counter in (turn, unfinished):
            b.store(INT32(0), counter)
        for name, nobody in ((_IN_USE, 0), (OWNER, -1), (_NEXT, 0), (_END, 0)):
            b.store(b.repeated(nobody, I32), b.place(self._offsets[name], I32), align=16)
        entry, (refill, play, done) = b.block, (b.append_basic_block() for _ in range(3))
        b.branch(refill)

        # One lane at a time, for those in `ended`.
        b.position_at_end(refill)
        ended = b.phi(INT64)
        ended.add_incoming(INT64(2**b.lanes - 1), entry)
        self._change_over(b.first_of(ended), turn, unfinished)
        others, full = b.and_(ended, b.sub(ended, INT64(1))), b.append_basic_block()
        ended.add_incoming(others, b.block)
        b.cbranch(b.icmp_signed("!=", others, INT64(0)), refill, full)
        b.position_at_end(full)
        allowed = self._steps_to_the_first_stop()
        b.cbranch(b.icmp_signed("!=", b.load(unfinished), INT32(0)), play, done)

        b.position_at_end(play)
        left, some_ended = b.phi(INT32), b.append_basic_block()
        self._play_a_step()
        left.add_incoming(allowed, full)
        left.add_incoming(b.sub(left, INT32(1)), b.block)
        deaths = b.and_(self._lanes("cause"), self._lanes(_IN_USE))
        look = b.or_(b.in_any_lane(deaths), b.icmp_signed("<=", left, INT32(1)))
        look = b.or_(look, self._is_tired())
        b.cbranch(look, some_ended, play).set_weights([1, 20])

        b.position_at_end(some_ended)
        stop = b.select(self._is_tired(), INT32(0), self._stop)
        stopped = b.icmp_signed(">=", self._lanes("steps"), b.repeated(stop, I32))
        over = b.or_(deaths, b.and_(b.sext(stopped, b.vector(I32)), self._lanes(_IN_USE)))
        ended.add_incoming(b.lanes_in(over), some_ended)
        b.branch(refill)

        b.position_at_end(done)
        b.ret_void()
        return b.memory_bytes

    def _address(self, index: int) -> Any:
        return self._b.load(self._b.at(self._addresses, index))

    def _lanes(self, name: str) -> Any:
        return self._b.load(self._b.place(self._offsets[name], I32), align=16)

    def _lane(self, name: str, lane: Any) -> Any:
        """The address of one lane's number."""
        return self._b.place(self._offsets[name], I32, 0, lane)

    def _steps_to_the_first_stop(self) -> Any:
        b = self._b
        steps = b.and_(self._lanes("steps"), self._lanes(_IN_USE))
        return b.sub(
            self._stop, b.function_call(f"llvm.vector.reduce.smax.v{b.lanes}i32", INT32, steps)
        )

    def _change_over(self, lane: Any, turn: Any, unfinished: Any) -> None:
        """Store the lane's episode, and bring in the next that is waiting."""
        b, columns = self._b, list(enumerate(self._step.columns))
        in_use, seated, owner = (self._lane(name, lane) for name in (_IN_USE, _EPISODE, OWNER))
        with b.if_then(b.icmp_signed("!=", b.load(in_use), INT32(0))):
            leaving = b.load(seated)
            for number, column in columns:
                if column.name in self._step.changed:
                    self._copy(number, column, leaving, lane, into_lane=False)
            b.store(INT32(0), in_use)
            b.store(b.sub(b.load(unfinished), INT32(1)), unfinished)

        following, end = self._lane(_NEXT, lane), self._lane(_END, lane)
        with b.if_then(b.icmp_signed("==", b.load(following), b.load(end))):
            # Runs get shorter as the list does, so that the lanes finish together.
            first = b.load(turn)
            share = b.udiv(b.add(b.sub(self._count, first), INT32(b.lanes - 1)), INT32(b.lanes))
            last = b.add(first, b.function_call("llvm.smin.i32", INT32, share, self._run))
            for number, address in ((first, following), (last, end), (last, turn)):
                b.store(number, address)

        is_waiting = b.icmp_signed("<", place := b.load(following), b.load(end))
        with b.if_then(b.and_(is_waiting, b.not_(self._is_tired()))):
            episode = b.trunc(b.load(b.at(self._waiting, place)), INT32)
            b.store(episode, seated)
            b.store(INT32(-1), in_use)
            for counter in (following, unfinished):
                b.store(b.add(b.load(counter), INT32(1)), counter)
            individual = b.udiv(episode, self._courses)
            rows = {"episode": episode, "course": b.urem(episode, self._courses)}
            for number, column in columns:
                if column.owner in rows:
                    self._copy(number, column, rows[column.owner], lane, into_lane=True)
            with b.if_then(b.icmp_signed("!=", b.load(owner), individual)):
                b.store(individual, owner)
                for number, column in columns:
                    if column.owner == "individual":
                        self._copy(number, column, individual, lane, into_lane=True)

    def _copy(self, number: int, column: Column, row: Any, lane: Any, into_lane: bool) -> None:
        b, dtype = self._b, column.dtype
        tensor = b.inttoptr(self._address(number), IN_TENSOR[dtype].as_pointer())
        numbers = b.at(tensor, b.mul(b.zext(row, INT64), INT64(column.size)))

        def copy_one(first: int, index: Any) -> None:
            index = b.add(index, INT64(first))
            own = b.place(self._offsets[column.name], held_as(dtype), index, lane)
            if into_lane:
                b.store(b.from_tensor(b.load(b.at(numbers, index)), dtype), own)
            else:
                b.store(b.to_tensor(b.load(own), dtype), b.at(numbers, index))

        for part in in_lanes(self._step, column):
            b.loop(len(part), functools.partial(copy_one, int(part.start)), unrolled=8)

    def _play_a_step(self) -> None:
        b, actions = self._b, emit_step(self._emitter, self._step)
        recording = b.icmp_unsigned("!=", self._actions, self._actions.type(None))
        with b.if_then(recording, likely=False):
            for index, action in enumerate(actions):
                b.store(action, b.place(self._offsets[_ACTION], I32, index), align=16)
            b.loop(b.lanes, self._record)

    def _record(self, lane: Any) -> None:
        b = self._b
        in_use, episode, steps = (b.load(self._lane(n, lane)) for n in (_IN_USE, _EPISODE, "steps"))
        with b.if_then(b.icmp_signed("!=", in_use, INT32(0))):
            row = b.zext(b.sub(b.sub(steps, self._start), INT32(1)), INT64)
            place = b.add(b.mul(row, b.zext(self._episodes, INT64)), b.zext(episode, INT64))
            first = b.at(self._actions, b.mul(place, INT64(len(self._step.actions))))
            for index in range(len(self._step.actions)):
                action = b.load(b.place(self._offsets[_ACTION], I32, index, lane))
                b.store(action, b.at(first, index))
