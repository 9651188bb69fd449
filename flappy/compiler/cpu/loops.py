"""A program's loops as machine code."""

from typing import Any

from flappy.compiler.cpu.builder import INT32, INT64
from flappy.compiler.cpu.products import multiply
from flappy.compiler.cpu.values import Emitter
from flappy.compiler.scalar.loops import Loop
from flappy.compiler.scalar.program import Value
from flappy.compiler.scalar.schedule import schedule


def emit_loop(outer: Emitter, whole: Value) -> dict[int, Any]:
    """The loop's results, by their slots."""
    b, memory, loop = outer.b, outer.memory, whole.detail
    slots = loop.slots
    found = {
        variable: memory.new(variable.type, variable.size) if variable.size else outer.get(first)
        for variable, first in slots.values()
    }
    for variable, first in slots.values():
        if variable.size and first:
            memory.copy(outer.get(first), found[variable])
    if loop.conditional and not b.lane:
        found[loop.carried[0]] = b.and_(found[loop.carried[0]], outer.active or memory.in_use())
    if loop.product:
        multiply(b, memory, outer.get(loop.product.inputs), loop.product.start, found[loop.array])
    elif loop.conditional and not b.lane and _works_on_bits(loop):
        found = _lane_by_lane(outer, whole, found)
    else:
        found = _rounds(outer, loop, found)
    return {slot: found[variable] for slot, (variable, _) in slots.items()}


def _works_on_bits(loop: Loop) -> bool:
    """If so, it is quicker for one episode at a time.

    A processor's plain registers take as many words a cycle as its vectors do, and then no episode
    waits for another that needs more rounds.
    """
    is_counted = (v.op == "loop" and not v.detail.conditional for v in loop.body)
    return any(value.op == "lshr" for value in loop.body) and not any(is_counted)


def _rounds(outer: Emitter, loop: Loop, firsts: dict[Value, Any]) -> dict[Value, Any]:
    b, memory, entry = outer.b, outer.memory, outer.b.block
    top, body, done = (b.append_basic_block() for _ in range(3))
    b.branch(top)
    b.position_at_end(top)
    firsts = {loop.counter: INT32(0), **firsts}
    phis = {variable: b.phi(first.type) for variable, first in firsts.items() if not variable.size}
    inner = outer.inner(firsts | phis)
    goes_on = b.icmp_signed("<", phis[loop.counter], INT32(loop.rounds))
    if loop.conditional:
        goes_on = b.and_(goes_on, b.in_any_lane(phis[loop.carried[0]]))
    mask = phis[loop.carried[0]] if loop.conditional and not b.lane else None
    inner.active = mask or inner.active
    b.cbranch(goes_on, body, done).set_weights([20, 1])

    b.position_at_end(body)
    inner.emit(schedule(loop.results, loop.variables))
    nexts = {loop.counter: b.add(phis[loop.counter], INT32(1), flags=["nsw"])}
    nexts |= dict(zip(loop.carried, map(inner.get, loop.nexts), strict=True))
    for index, value in loop.stores:
        array, place, in_range = inner.index(firsts[loop.array], index)  # type: ignore[index]
        memory.write(array, place, inner.get(value), in_range)
    for variable in loop.carried:  # a lane whose loop has ended keeps what it had
        if variable.size:
            memory.copy(nexts[variable], firsts[variable], mask)
        elif mask:
            nexts[variable] = b.blend(mask, nexts[variable], phis[variable])
    for variable, phi in phis.items():
        phi.add_incoming(firsts[variable], entry)
        phi.add_incoming(nexts[variable], b.block)
    b.branch(top)

    b.position_at_end(done)
    if loop.conditional:
        cost = loop.round_cost * (1 if b.lane else b.lanes)
        work = b.mul(b.zext(phis[loop.counter], INT64), INT64(cost))
        b.store(b.add(b.load(memory.work), work), memory.work)
    return firsts | phis


def _lane_by_lane(outer: Emitter, whole: Value, firsts: dict[Value, Any]) -> dict[Value, Any]:
    """The vectors go through memory, where each lane that needs the loop finds its own numbers."""
    b, memory, loop = outer.b, outer.memory, whole.detail
    read = {*loop.results, *(arg for value in loop.body for arg in value.args)}
    taken = {v: outer.get(v) for v in whole.args if v in read and not (v.size or v.uniform)}
    carried = {variable: first for variable, first in firsts.items() if not variable.size}
    places = {value: memory.new(value.type) for value in taken | carried}
    for value, vector in (taken | carried).items():
        memory.write(places[value], 0, vector)
    with b.each_lane(firsts[loop.carried[0]]):
        own = {value: memory.read(place, 0) for value, place in places.items()}
        lasts = _rounds(outer.inner(own), loop, firsts | {v: own[v] for v in carried})
        for variable in carried:
            memory.write(places[variable], 0, lasts[variable])
    return firsts | {variable: memory.read(places[variable], 0) for variable in carried}
