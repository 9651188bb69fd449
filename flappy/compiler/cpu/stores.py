"""When to write each new value into its column.

The sooner the better, since a value that waits takes up registers. But the old value must not be
needed any more.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from flappy.compiler.scalar.program import Value
from flappy.compiler.scalar.schedule import Branch

Place = tuple[str, int]  # a column's name, and an index into it


def early_stores(
    items: Sequence[Value | Branch], updates: dict[Place, Value], actions: Sequence[Value]
) -> dict[int, list[Place]]:
    """The places that can be written after the item at each position. The rest wait for the end."""
    last_read: dict[Place, int] = {}
    computed: dict[Value, int] = {}
    for position, item in enumerate(items):
        last_read |= {v.detail: position for v in _read_by(item) if v.op == "input"}
        if isinstance(item, Value):
            computed[item] = position
    # What a skipped branch leaves in a column may be read from there at any later time.
    kept = (other for branch in _branches(items) for other in branch.results.values() if other)
    waiting = {v.detail for v in (*actions, *updates.values(), *kept) if v.op == "input"}
    stores = defaultdict(list)
    for place, value in updates.items():
        if value in computed and place not in waiting:
            stores[max(computed[value], last_read.get(place, 0))].append(place)
    return stores


def copying_order(sources: dict[Place, Place | None]) -> list[Place]:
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
    else:  # an array may be a column itself
        yield from (v for arg in item.args for v in (arg.args if arg.op == "array" else [arg]))
