"""Emitting a whole step, and writing each new value into its column at the right time.

The sooner the better, since a value that waits takes up registers. But the old value must not be
needed any more.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from flappy.compiler.cpu.builder import INT64
from flappy.compiler.cpu.values import Emitter
from flappy.compiler.scalar.program import Value
from flappy.compiler.scalar.schedule import Branch, schedule
from flappy.compiler.step import Place, Step


def emit_step(emitter: Emitter, step: Step) -> list[Any]:
    """Compute the actions, and write the new values into their columns."""
    b = emitter.b
    memory = emitter.memory
    items = schedule(step.results)
    waiting = dict(step.updates)

    def store(place: Place, vector: Any = None) -> None:
        value = waiting.pop(place)
        b.store(vector or emitter.get(value), emitter.address(place, value.type), align=16)

    stores = _early_stores(items, step)
    for position in emitter.emitting(items):
        for place in stores.get(position, ()):
            store(place)

    taken, rare = [*map(emitter.get, step.actions)], defaultdict(list)
    patches = [
        (emitter.index(memory.named[name], index), emitter.get(value))
        for name, pairs in step.patches.items()
        for index, value in pairs
    ]
    homes = {place: emitter.home(value) or (None, 0) for place, value in waiting.items()}
    sources = {place: source for place, (source, _) in homes.items() if source != place}
    for place in [place for place in homes if place not in sources]:
        rare[homes[place][1]].append(place)
    order = _copying_order(sources)
    circles = {place: emitter.get(waiting[place]) for place in sorted(sources.keys() - order)}
    for place in [*order, *circles]:
        store(place, circles.get(place))
    for distance, places in rare.items():
        with b.if_then(b.icmp_signed("!=", distance or INT64(0), INT64(0)), likely=False):
            for place in places:
                store(place)
    for (array, index, in_range), vector in patches:
        memory.write(array, index, vector, in_range)
    for name, new in step.rewrites.items():
        memory.copy(emitter.get(new), memory.named[name])  # type: ignore[arg-type]
    return taken


def _early_stores(items: Sequence[Value | Branch], step: Step) -> dict[int, list[Place]]:
    """The places that can be written after the item at each position. The rest wait for the end."""
    last_read: dict[Place, int] = {}
    computed: dict[Value, int] = {}
    for position, item in enumerate(items):
        last_read |= {v.detail: position for v in _read_by(item) if v.op == "input"}
        if isinstance(item, Value):
            computed[item] = position
    # What a skipped branch leaves in a column may be read from there at any later time.
    kept = (other for branch in _branches(items) for other in branch.results.values() if other)
    waiting = {v.detail for v in (*step.results, *kept) if v.op == "input"}
    stores = defaultdict(list)
    read_whole = {value.detail for value in step.values if value.op == "column"}
    for place, value in step.updates.items():
        if value in computed and place not in waiting and place[0] not in read_whole:
            stores[max(computed[value], last_read.get(place, 0))].append(place)
    return stores


def _copying_order(sources: dict[Place, Place | None]) -> list[Place]:
    """Places that can be written one by one, each after all that are copied from it.

    Those that are left out copy from each other in a circle.
    """
    readers = Counter(sources.values())
    order = [place for place in sources if not readers[place]]
    for place in order:
        readers[source := sources[place]] -= 1
        if source in sources and not readers[source]:
            order.append(source)
    return order


def _branches(items: Sequence[Value | Branch]) -> Iterator[Branch]:
    for item in items:
        if isinstance(item, Branch):
            yield item
            yield from _branches(item.body)


def _read_by(item: Value | Branch) -> Iterator[Value]:
    if isinstance(item, Branch):
        yield item.literal[0]
        yield from (value for inner in item.body for value in _read_by(inner))
    else:
        yield from item.args
