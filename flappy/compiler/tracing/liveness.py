"""Which names a piece of source code changes, and which it reads before it assigns them."""

import ast
import itertools
from collections.abc import Iterable, Iterator, Sequence

SCOPES = (ast.FunctionDef, ast.Lambda, ast.ClassDef)
_VIEWS = ("view", "view_as", "reshape", "flatten", "squeeze", "unsqueeze", "transpose", "narrow")
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def own_nodes(node: ast.AST, skipped: tuple) -> Iterator[ast.AST]:
    """As `ast.walk`, but not into nodes of these kinds."""
    yield node
    if not isinstance(node, skipped):
        for child in ast.iter_child_nodes(node):
            yield from own_nodes(child, skipped)


def names_in(nodes: Iterable[ast.AST]) -> set[str]:
    return {node.id for node in nodes if isinstance(node, ast.Name)}


def changed_by(code: ast.AST) -> tuple[set[str], set[str]]:
    """The names that it assigns; and those that it writes into, as `x += 1` and `x[i] = 0` do."""
    nodes, targets = list(own_nodes(code, (*SCOPES, *_COMPREHENSIONS))), []
    for node in nodes:
        match node:
            case ast.AugAssign(target) | ast.Subscript(target, _, ast.Store()):
                targets.append(target)
            case ast.Attribute(target, _, ast.Store()):
                targets.append(target)
            case ast.Call(ast.Attribute(ast.Name("torch"))):
                pass
            case ast.Call(ast.Attribute(target, method)) if method.endswith("_"):
                targets.append(target)
    stored = (n for n in nodes if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load))
    return names_in(name for name in stored if name not in targets), names_in(map(_base, targets))


def _base(node: ast.AST) -> ast.AST:
    """The `x` of `x[0].view(-1)`."""
    match node:
        case ast.Subscript(inner) | ast.Attribute(inner):
            return _base(inner)
        case ast.Call(ast.Attribute(inner, method)) if method in _VIEWS or method.endswith("_"):
            return _base(inner)
    return node


def read_first(code: Sequence[ast.AST], assigned: Iterable[str] = ()) -> set[str]:
    """The names whose earlier values these statements may use."""
    read, assigned = set[str](), set(assigned)
    for node in code:
        match node:
            case ast.For(target, numbers, body, rest):
                own = changed_by(target)[0]
                read |= read_first([numbers, *rest], assigned) | read_first(body, assigned | own)
            case ast.While(test, body, rest) | ast.If(test, body, rest):
                read |= read_first([test, *body], assigned) | read_first([test, *rest], assigned)
            case _:
                read |= _loaded(node) - assigned
                if isinstance(node, ast.Assign | ast.expr):
                    assigned |= changed_by(node)[0]
    return read


def _loaded(node: ast.AST) -> set[str]:
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    loaded = set[str]().union(*map(_loaded, ast.iter_child_nodes(node)))
    if isinstance(node, ast.AugAssign):
        return loaded | names_in([node.target])
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        own = {arg.arg for arg in node.args.args}
        return read_first(node.body if isinstance(node.body, list) else [node.body], own) | _loaded(
            node.args
        )
    return loaded


def read_after(around: Sequence[ast.stmt]) -> set[str]:
    """The names that may be read after the last of these, each of which is in the one before."""
    read, following = set[str](), list[ast.AST]()
    for outer, inner in reversed(list(itertools.pairwise(around))):
        for _, block in ast.iter_fields(outer):
            if isinstance(block, list) and inner in block:
                following += block[block.index(inner) + 1 :]
        if not isinstance(outer, ast.FunctionDef | ast.If | ast.With):  # it may go back, or aside
            read |= read_first([outer])
    return read | read_first(following)
