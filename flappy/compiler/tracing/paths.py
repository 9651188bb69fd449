"""Python's branches on traced values: every path is traced, and the results are joined.

An episode plays the same alone as in a batch. So `if mask.any():` is, for one episode, a choice
between two results, and becomes a `select`.
"""

from collections.abc import Callable, Hashable

from flappy.compiler.scalar.arithmetic import convert, select
from flappy.compiler.scalar.program import Program, Value
from flappy.compiler.tracing.bits import has_words
from flappy.compiler.tracing.elementwise import where
from flappy.compiler.tracing.refusals import refusal
from flappy.compiler.tracing.trace import Trace
from flappy.compiler.tracing.traced import Traced
from flappy.errors import Unsupported
from flappy.plugins.lines import failed_line

Results = dict[Hashable, Traced]

MAX_PATHS = 64  # through one method
_DEEPEST_JOIN = 100


def every_path(program: Program, run: Callable[[Trace], Results]) -> Results:
    """What `run` returns, whichever way its branches go."""
    paths = 0

    def explore(answers: list[bool]) -> Results:
        nonlocal paths
        trace, paths = Trace(program, answers), paths + 1
        results, taken = _guarded(run, trace), list(trace.decisions.values())
        for depth, condition in reversed([*enumerate(trace.decisions)][len(answers) :]):
            if paths >= MAX_PATHS:
                does = f"is one of too many branches on values, which make over {MAX_PATHS} paths"
                raise refusal(does, "choose with `torch.where`", trace.lines[depth])
            written = (x for asked, x in trace.written if asked <= depth and x.is_unrolled)
            earlier = {value for numbers in written for value in numbers.values().flat}
            results = _joined(condition, results, explore([*taken[:depth], False]), earlier)
        return results

    return explore([])


def _guarded(run: Callable[[Trace], Results], trace: Trace) -> Results:
    try:
        return run(trace)
    except Unsupported:
        raise
    except Exception as error:
        said = ": ".join([type(error).__name__, *str(error).splitlines()[:1]])
        instead = "write it with tensor operations alone, and no `assert` or `raise`"
        raise refusal(f"fails while it is traced ({said})", instead, failed_line(error)) from error


def _joined(condition: Value, if_so: Results, if_not: Results, earlier: set[Value]) -> Results:
    """`earlier` has the values that were computed before the branch."""
    joined: dict[tuple[Value, Value], Value] = {}

    def join(yes: Value, no: Value, depth: int = 0) -> Value:
        """Where both paths go on with the same code, choose its inputs, and compute it once."""
        if (yes, no) in joined:
            return joined[yes, no]
        if depth < _DEEPEST_JOIN and earlier.isdisjoint((yes, no)) and _alike(yes, no):
            pairs = zip(yes.args, no.args, strict=True)
            args = tuple(convert(join(x, y, depth + 1), x.type) for x, y in pairs)
            bounds = (min(yes.low, no.low), max(yes.high, no.high))
            joined[yes, no] = yes.program.make(yes.op, yes.type, args, yes.detail, bounds)
        else:
            joined[yes, no] = select(condition, yes, no)
        return joined[yes, no]

    def join_tensors(yes: Traced, no: Traced) -> Traced:
        if yes.shape != no.shape:
            raise refusal(
                "gives a result of another shape on each side of a branch", "keep one shape"
            )
        if yes.is_unrolled and no.is_unrolled:
            values = [*map(join, yes.values().flat, no.values().flat)]
            return Traced.of(yes.program, values).reshape(yes.shape)
        return where(Traced.of(yes.program, condition), yes, no, has_words(yes) or has_words(no))

    return {key: join_tensors(numbers, if_not[key]) for key, numbers in if_so.items()}


def _alike(yes: Value, no: Value) -> bool:
    if yes is no or (yes.op, yes.type, yes.detail) != (no.op, no.type, no.detail):
        return False
    differing = [(x, y) for x, y in zip(yes.args, no.args, strict=True) if x is not y]
    return bool(differing) and all(
        x.type == y.type and not (x.size or {x.op, y.op} & {"constant", "loop"})
        for x, y in differing
    )
