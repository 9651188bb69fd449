"""Reading a loop that ends by a value, such as `while mask.any():`, from its source code.

Running such a loop shows only one round after another. Its text shows what a round is, and which
names it changes.
"""

import ast
import functools
import linecache
from types import CodeType, FrameType
from typing import NamedTuple

from flappy.compiler.tracing.liveness import (
    SCOPES,
    changed_by,
    names_in,
    own_nodes,
    read_after,
    read_first,
)

_LOOPS = (ast.While, ast.For)
_JUMPS = (ast.Break, ast.Continue, ast.Return, ast.Yield, ast.YieldFrom)
PARENT = "<code>"  # among a round's own names: the code of the function that the loop is in


class Exit(NamedTuple):
    """The loop ends if any of the conditions has its value; or with `needs_all`, if they all do."""

    test: ast.expr
    conditions: list[tuple[ast.expr, bool]]
    needs_all: bool

    @staticmethod
    def of(test: ast.expr, ends_if: bool) -> "Exit":
        whole, value = _bare(test, ends_if)
        if not isinstance(whole, ast.BoolOp):
            return Exit(test, [(whole, value)], False)
        conditions = [_bare(part, value) for part in whole.values]
        return Exit(test, conditions, isinstance(whole.op, ast.And) == value)


def _bare(test: ast.expr, value: bool) -> tuple[ast.expr, bool]:
    """Without `not`, `bool(…)` and `.item()`; and the value that it must then have."""
    match test:
        case ast.UnaryOp(ast.Not(), inner):
            return _bare(inner, not value)
        case ast.Call(ast.Name("bool"), [inner]) | ast.Call(ast.Attribute(inner, "item")):
            return _bare(inner, value)
    return test, value


class Advance(NamedTuple):
    """A `for` loop takes its next number."""

    target: ast.expr


Part = ast.stmt | Exit | Advance


class SourceLoop(NamedTuple):
    code: CodeType
    round: list[Part]  # it begins just after the Exit that is asking, and ends with that Exit
    numbers: ast.expr | None  # what a `for` loop runs through
    named: set[str]
    carried: set[str]  # the names that it changes, and whose values a round leaves to other code
    assigned: set[str]  # of those; the others are only written into
    read_later: set[str]
    shared: set[str]  # with other functions
    obstacle: str | None  # why it can't be followed


def loop_asking_at(frame: FrameType) -> SourceLoop | None:
    """The loop for which this frame's line decides whether to go on, if there is one."""
    is_a_round = frame.f_code.co_name == "<module>"
    code = frame.f_globals.get(PARENT, frame.f_code) if is_a_round else frame.f_code
    return _loop_at(code, code.co_filename, frame.f_lineno)


@functools.lru_cache(maxsize=4096)
def compiled(node: ast.stmt | ast.expr, file: str) -> CodeType:
    if isinstance(node, ast.expr):
        return compile(ast.Expression(node), file, "eval")
    return compile(ast.Module([node], []), file, "exec")


@functools.lru_cache(maxsize=4096)
def _loop_at(code: CodeType, file: str, line: int) -> SourceLoop | None:
    around: list[ast.stmt] = []  # from the innermost function to the innermost loop in it
    for node in _statements_around(code, file, line):
        around = [node] if isinstance(node, ast.FunctionDef) else [*around, node]
    while around and not isinstance(around[-1], _LOOPS):
        around.pop()
    if not around or not isinstance(loop := around[-1], _LOOPS):
        return None
    parts, jumps = _parts(loop)
    asking = [n for n, p in enumerate(parts) if isinstance(p, Exit) and _spans(p.test, line)]
    if not asking:
        return None
    parts = parts[asking[0] + 1 :] + parts[: asking[0] + 1]

    (assigned, written), inside = changed_by(loop), set(ast.walk(loop))
    returns = [node for node in inside if isinstance(node, ast.Return)]  # Python itself runs one
    later = read_after(around) | read_first(returns)
    sources = [part if isinstance(part, ast.stmt) else part[0] for part in parts]
    carried = (assigned | written) & (later | read_first(sources) | written - assigned)
    elsewhere = [node for node in ast.walk(around[0]) if node not in inside][1:]
    shared = {*code.co_cellvars} & read_first([n for n in elsewhere if isinstance(n, SCOPES)])
    shared.update(*(n.names for n in elsewhere if isinstance(n, ast.Global | ast.Nonlocal)))

    obstacle, test = None, parts[-1]
    if jumps or loop.orelse:
        obstacle = "has another way out than `if …: break`"
    elif assigned & shared:
        obstacle = f"assigns `{min(assigned & shared)}`, which another function uses"
    elif isinstance(loop, ast.For) and not _is_a_plain_range(loop):
        obstacle = "doesn't simply run through a `range`"
    elif isinstance(test, Exit) and len(test.conditions) > 1 and any(changed_by(test.test)):
        obstacle = "changes a value in a test of several conditions"
    numbers, named = loop.iter if isinstance(loop, ast.For) else None, names_in(inside)
    return SourceLoop(code, parts, numbers, named, carried, assigned, later, shared, obstacle)


def _parts(loop: ast.While | ast.For) -> tuple[list[Part], list[ast.AST]]:
    """Those of a round, from its top; and the jumps that are left among its statements."""
    top = Exit.of(loop.test, False) if isinstance(loop, ast.While) else Advance(loop.target)
    parts, waiting = list[Part]([top]), list(loop.body)
    own = (node for statement in loop.body for node in own_nodes(statement, (*_LOOPS, *SCOPES)))
    returns = (node for node in own_nodes(loop, SCOPES) if isinstance(node, ast.Return))
    jumps: list[ast.AST] = [*{*(node for node in own if isinstance(node, _JUMPS)), *returns}]
    may_return = len(jumps) == 1 and isinstance(getattr(loop, "test", None), ast.Constant)
    while waiting:
        match statement := waiting.pop(0):
            case ast.If(test, [ast.Break() | ast.Return() as jump], rest) if (
                may_return or isinstance(jump, ast.Break)
            ):
                parts.append(Exit.of(test, True))
            case ast.If(test, rest, [ast.Break() as jump]):
                parts.append(Exit.of(test, False))
            case _:
                parts.append(statement)
                continue
        jumps.remove(jump)
        waiting = rest + waiting
    return parts, jumps


def _is_a_plain_range(loop: ast.For) -> bool:
    """Whether it can be worked out again, and its variable still says how far it has come."""
    changed = set[str]().union(*(names for part in loop.body for names in changed_by(part)))
    is_a_range = isinstance(loop.iter, ast.Call) and ast.unparse(loop.iter.func) == "range"
    return is_a_range and not changed & names_in([*ast.walk(loop.iter), loop.target])


def _spans(node: ast.AST, line: int) -> bool:
    return getattr(node, "lineno", line + 1) <= line <= getattr(node, "end_lineno", 0)


def _statements_around(code: CodeType, file: str, line: int) -> list[ast.stmt]:
    """Outermost first. There are none if the file has been edited since this code was compiled."""
    linecache.checkcache(file)
    try:
        tree = _parsed("".join(linecache.getlines(file)))
    except SyntaxError:
        return []
    around = [node for node in ast.walk(tree) if isinstance(node, ast.stmt) and _spans(node, line)]
    if not any(isinstance(node, _LOOPS) for node in around):
        return []
    alone = ast.Module(around[:1], [])  # as a notebook compiles it
    return around if any(code in _codes(part, file) for part in (tree, alone)) else []


@functools.lru_cache(maxsize=32)
def _parsed(source: str) -> ast.Module:
    return ast.parse(source)


@functools.lru_cache(maxsize=32)
def _codes(tree: ast.Module, file: str) -> list[CodeType]:
    """Of all its functions."""
    found = [compile(tree, file, "exec", dont_inherit=True)]
    for code in found:
        found += [part for part in code.co_consts if isinstance(part, CodeType)]
    return found[1:]
