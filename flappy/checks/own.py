"""A user's own function or class, as a setting's value.

A config holds only its *label*, such as "own:punish#5f0c21aa", so a checkpoint can name the code
but never load it. The digest after the # tells two lambdas, or two versions, apart.
"""

import functools
import inspect
import re
import traceback
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FunctionType, MethodType
from typing import Any

from flappy.checks.errors import BadInput
from flappy.checks.lines import USER_MODULE, defined_at, place

_LABEL = re.compile(r"own:(.{1,100})#[0-9a-f]{8}", re.DOTALL)
_LIBRARIES = ("flappy", "torch", "numpy", "builtins", "contextlib")
_DEPTH = 5  # of functions and values that a digest follows

_BY_LABEL: dict[tuple[str, str], Any] = {}
_BY_NAME: dict[tuple[str, str], Any] = {}  # files that the user has named, which may be edited
_STAND_INS: dict[str, Any] = {}


class OwnCodeFailed(BadInput):
    """A user's function has raised, or returned something that can't be used."""


class Own(str):
    """A label, with the code that it stood for when it was read; None if this process has none."""

    kind: str  # the setting, such as "fitness"
    code: Any

    @property
    def name(self) -> str:
        return plain_name(self)

    def required(self) -> Any:
        if self.code is not None:
            return self.code
        typed = f"--config-dir DIR {self.kind}={self.name}"
        typed = f"--model-module DIR/model/{self.name}.py" if self.kind == "model" else typed
        raise BadInput(
            f"the run has a {self.kind} of your own, {self.name}, and a checkpoint holds no code: "
            f"give it again, with {typed}, or in Python with {self.kind}="
        )

    @contextmanager
    def running(self, hint: str = "") -> Iterator[None]:
        """Turn an exception in the user's code into one line that says where it was raised."""
        try:
            yield
        except BadInput:
            raise
        except Exception as error:
            said = f"{type(error).__name__}: {error}".partition("\n")[0].rstrip(": ")
            more = hint * isinstance(error, KeyError)
            raise self.fault(f"raised {said}{more}", _line_of(error)) from error

    def fault(self, what: str, where: Any = None) -> OwnCodeFailed:
        """`where` is a file and line, or the function at fault."""
        line = where if isinstance(where, str) and where else _defined(where or self.code)
        return OwnCodeFailed(f"the {self.kind} {self.name}, at {line}, {what}")


def offer(kind: str, code: Any, file_name: str | None = None) -> str:
    """Make this code known, and return its label."""
    inner = code.func if isinstance(code, functools.partial) else code
    name = file_name or getattr(inner, "__name__", type(inner).__name__).strip("<>")
    digest = zlib.crc32(ascii(_described(code, _DEPTH)).encode())
    _BY_LABEL[kind, label := f"own:{name[:100]}#{digest:08x}"] = code
    if file_name:
        _BY_NAME[kind, name] = code
    return label


def is_label(value: object) -> bool:
    return isinstance(value, str) and bool(_LABEL.fullmatch(value))


def plain_name(value: Any) -> Any:
    """The name in a label. Any other value stays as it is."""
    return value[len("own:") : value.rindex("#")] if is_label(value) else value


def find(kind: str, label: object) -> Own:
    if not is_label(label):
        raise ValueError(f"must be a function, or a file DIR/{kind}/NAME.py under --config-dir DIR")
    own = Own(label)
    if kind in _STAND_INS:
        _BY_LABEL[kind, str(label)] = _STAND_INS[kind]
    own.kind, own.code = kind, _BY_LABEL.get((kind, own), _BY_NAME.get((kind, own.name)))
    return own


@contextmanager
def standing_in(kind: str, code: Any) -> Iterator[None]:
    """Take this code for any label of the kind that is read meanwhile; with None, do nothing."""
    if code is not None:
        _STAND_INS[kind] = code
    try:
        yield
    finally:
        _STAND_INS.pop(kind, None)


def _is_the_users(module: str) -> bool:
    return module.startswith(USER_MODULE) or module.partition(".")[0] not in _LIBRARIES


def _line_of(error: BaseException) -> str:
    """The deepest line in the file that we called into."""
    if isinstance(error, SyntaxError) and error.filename:
        return place(error.filename, error.lineno or 0)
    frames = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if _is_the_users(str(frame.f_globals.get("__name__")))
    ]
    return next((place(*frame) for frame in reversed(frames) if frame[0] == frames[0][0]), "")


def _defined(code: Any) -> str:
    code = code.func if isinstance(code, functools.partial) else code
    methods = (getattr(code, name, None) for name in ("forward", "ask", "__call__"))
    return defined_at(next((f for f in (code, *methods) if hasattr(f, "__code__")), type(code)))


def _described(value: Any, depth: int) -> Any:
    """What some code does, as far as that shows in its instructions and its constant values."""
    if value is None or isinstance(value, int | float | str | bytes):
        return value
    parts: list[Any] = []
    if isinstance(value, tuple):
        parts = list(value)
    elif isinstance(value, CodeType):
        parts = [value.co_code, " ".join(value.co_names), *value.co_consts]
    elif isinstance(value, FunctionType):
        outside = inspect.getclosurevars(value)
        values = (value.__kwdefaults__ or {}) | dict(outside.nonlocals) | dict(outside.globals)
        parts = [value.__code__, value.__defaults__, *(values[key] for key in sorted(values))]
    elif isinstance(value, MethodType):
        parts = [value.__func__, value.__self__]
    elif isinstance(value, functools.partial):
        parts = [value.func, *value.args, *value.keywords.items()]
    elif isinstance(value, type):
        if _is_the_users(value.__module__):
            parts = [
                v for k, v in vars(value).items() if k[0] != "_" or isinstance(v, FunctionType)
            ]
        parts.append(value.__name__)
    elif callable(value):
        members = [
            v for k, v in getattr(value, "__dict__", {}).items() if k[0] != "_" and k != "training"
        ]
        parts = [type(value), *members, repr(value) if hasattr(value, "state_dict") else None]
    elif getattr(value, "shape", None) == ():  # one of NumPy's or torch's numbers
        return value.item()
    return [_described(part, depth - 1) for part in parts if depth]
