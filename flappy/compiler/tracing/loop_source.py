"""Reading a loop that ends by a value, such as `while mask.any():`, from its source code.

Running such a loop shows only one round after another. Its text shows what a round is, and which
names it changes.
"""

import ast
import functools
import linecache
from collections.abc import Iterable, Iterator
from types import CodeType, FrameType
from typing import NamedTuple

_LOOPS, _SCOPES = (ast.While, ast.For), (ast.FunctionDef, ast.Lambda, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_JUMPS = (ast.Break, ast.Continue, ast.Return, ast.Yield, ast.YieldFrom)
PARENT = "<code>"  # among a round's own names: the code of the function that the loop is in


class Exit(NamedTuple):
    test: ast.expr  # the loop ends if this is true


class Advance(NamedTuple):
    """A `for` loop takes its next number."""

    target: str


Part = ast.stmt | Exit | Advance


class SourceLoop(NamedTuple):
    code: CodeType
    round: list[Part]  # it begins just after the Exit that is asking, and ends with that Exit
    numbers: ast.expr | None  # what a `for` loop runs through
    assigned: set[str]
    written: set[str]  # into, as by `x += 1`, `x[i] = 0` or `x.add_(1)`, and never assigned
    read_later: set[str]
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
    around = _statements_around(code, file, line)
    functions = [node for node in around if isinstance(node, ast.FunctionDef)]
    loops = [
        n for n in around if isinstance(n, _LOOPS) and functions and n.lineno > functions[-1].lineno
    ]
    if not loops:
        return None
    function, loop, (parts, jumps) = functions[-1], loops[-1], _parts(loops[-1])
    asking = [
        n for n, part in enumerate(parts) if isinstance(part, Exit) and _spans(part.test, line)
    ]
    if not asking:
        return None

    (assigned, written), inside = _changed_names(loop), set(ast.walk(loop))
    elsewhere = [node for node in ast.walk(function) if node not in inside]
    later = _names(node for node in elsewhere if getattr(node, "lineno", 0) >= loops[0].lineno)
    # An outer loop comes to this one again, and Python itself runs a `return` in it.
    later |= _names(inside) if len(loops) > 1 else _names_in(inside, ast.Return)
    shared = {*code.co_cellvars} & _names_in(elsewhere[1:], _SCOPES)
    shared.update(*(n.names for n in elsewhere if isinstance(n, ast.Global | ast.Nonlocal)))

    obstacle = None
    if jumps or loop.orelse:
        obstacle = "has another way out than `if …: break`"
    elif assigned & shared:
        obstacle = f"assigns `{min(assigned & shared)}`, which another function uses"
    elif isinstance(loop, ast.For) and not _is_a_plain_range(loop):
        obstacle = "doesn't simply run through a `range`"
    numbers, after = loop.iter if isinstance(loop, ast.For) else None, asking[0] + 1
    return SourceLoop(
        code, parts[after:] + parts[:after], numbers, assigned, written, later, obstacle
    )


def _parts(loop: ast.While | ast.For) -> tuple[list[Part], list[ast.AST]]:
    """Those of a round, from its top; and the jumps that are left among its statements."""
    top = _unless(loop.test) if isinstance(loop, ast.While) else Advance(ast.unparse(loop.target))
    parts, waiting = list[Part]([top]), list(loop.body)
    own = (node for statement in loop.body for node in _own_nodes(statement, (*_LOOPS, *_SCOPES)))
    returns = (node for node in _own_nodes(loop, _SCOPES) if isinstance(node, ast.Return))
    jumps: list[ast.AST] = [*{*(node for node in own if isinstance(node, _JUMPS)), *returns}]
    may_return = len(jumps) == 1 and isinstance(getattr(loop, "test", None), ast.Constant)
    while waiting:
        match statement := waiting.pop(0):
            case ast.If(test, [ast.Break() | ast.Return() as jump], rest) if (
                may_return or isinstance(jump, ast.Break)
            ):
                parts.append(Exit(test))
            case ast.If(test, rest, [ast.Break() as jump]):
                parts.append(_unless(test))
            case _:
                parts.append(statement)
                continue
        jumps.remove(jump)
        waiting = rest + waiting
    return parts, jumps


def _unless(test: ast.expr) -> Exit:
    return Exit(ast.copy_location(ast.UnaryOp(ast.Not(), test), test))


def _is_a_plain_range(loop: ast.For) -> bool:
    """Whether it can be worked out again, and its variable still says how far it has come."""
    changed = set[str]().union(*(names for part in loop.body for names in _changed_names(part)))
    is_a_range = isinstance(loop.iter, ast.Call) and ast.unparse(loop.iter.func) == "range"
    return is_a_range and not changed & _names([*ast.walk(loop.iter), loop.target])


def _own_nodes(node: ast.AST, skipped: tuple) -> Iterator[ast.AST]:
    yield node
    for child in () if isinstance(node, skipped) else ast.iter_child_nodes(node):
        yield from _own_nodes(child, skipped)


def _changed_names(statement: ast.stmt) -> tuple[set[str], set[str]]:
    """Those that it assigns, and those that it only writes into."""
    nodes, targets = list(_own_nodes(statement, (*_SCOPES, *_COMPREHENSIONS))), []
    for node in nodes:
        match node:
            case ast.AugAssign(target=target) | ast.Subscript(value=target, ctx=ast.Store()):
                targets.append(target)
            case ast.Call(func=ast.Attribute(value=target, attr=method)) if method.endswith("_"):
                targets.append(target)
    stored = (n for n in nodes if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load))
    assigned = _names(name for name in stored if name not in targets)
    return assigned, _names(map(_base, targets)) - assigned


def _base(node: ast.AST) -> ast.AST:
    """The `x` of `x[0].view(-1)`."""
    while isinstance(node, ast.Subscript | ast.Attribute | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node


def _names(nodes: Iterable[ast.AST]) -> set[str]:
    return {node.id for node in nodes if isinstance(node, ast.Name)}


def _names_in(nodes: Iterable[ast.AST], kinds: type | tuple) -> set[str]:
    return _names(inner for node in nodes if isinstance(node, kinds) for inner in ast.walk(node))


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
    return found
