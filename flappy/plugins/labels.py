"""A user's own function or class, as a setting's value.

A config holds only its *label*, such as "own:punish#5f0c21aa", so a checkpoint can name the code
but never load it. The fingerprint after the # tells two lambdas, or two versions, apart.
"""

import functools
import re
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from flappy.errors import BadInput, OwnCodeFailed, notify
from flappy.plugins.fingerprints import fingerprint, reaches_a_generator
from flappy.plugins.lines import defined_at, is_the_users, place

_LABEL = re.compile(r"own:(.{1,100})#[0-9a-f]{8}", re.DOTALL)

# Each key is a kind, such as "fitness", and then a label or a name.
_BY_LABEL: dict[tuple[str, str], Any] = {}
_BY_NAME: dict[tuple[str, str], Any] = {}  # files that the user has named, which may be edited
_FIRST_LABELS: dict[tuple[str, str], str] = {}  # for code that has changed its own values
_STAND_INS: dict[str, Any] = {}


class Own(str):
    """A label, with the code that it stood for when it was read; None if this process has none."""

    kind: str  # the setting, such as "fitness"
    code: Any

    @property
    def name(self) -> str:
        return plain_name(self)

    @property
    def keeps_unsaved_values(self) -> bool:
        """Whether it has no `state_dict`, and may have other values than when it got its label."""
        if self.code is None or hasattr(self.code, "state_dict"):
            return False
        return not self.endswith(fingerprint(self.code)) or reaches_a_generator(self.code)

    def required(self) -> Any:
        require([self])
        return self.code

    @contextmanager
    def running(self, hint: str = "") -> Iterator[None]:
        """Turn an exception in the code into one line. `hint` goes after a KeyError."""

        with naming_failures(f"the {self.kind} {self.name}", self.code, hint):
            yield

    def fault(self, what: str, function: Any = None) -> OwnCodeFailed:
        """Name the line at which the code begins, or that of one of its functions."""

        line = _defined(function) or _defined(self.code)
        return _failure(f"the {self.kind} {self.name}", line, what)


def offer(kind: str, code: Any, file_name: str | None = None) -> str:
    """Make this code known, and return its label."""

    name = (file_name or name_of(code))[:100]
    _BY_LABEL[kind, label := _label(kind, name, code)] = code
    if file_name:
        _BY_NAME[kind, name] = code
    return label


def find(kind: str, label: object) -> Own:
    if not is_label(label):
        raise ValueError(f"must be a function, or a file DIR/{kind}/NAME.py under --config-dir DIR")
    own = Own(label)
    own.kind, own.code = kind, _BY_LABEL.get((kind, own), _BY_NAME.get((kind, own.name)))
    if kind in _STAND_INS:
        own.code = _STAND_INS[kind]
        _BY_LABEL.setdefault((kind, str(label)), own.code)
    return own


def is_label(value: object) -> bool:
    return isinstance(value, str) and bool(_LABEL.fullmatch(value))


def plain_name(value: Any) -> Any:
    """The name in a label. Any other value stays as it is."""

    return value[len("own:") : value.rindex("#")] if is_label(value) else value


def require(parts: Sequence[Own]) -> None:
    """Raise BadInput, which says what to type, unless this process has the code of them all."""

    if not (missing := [part for part in parts if part.code is None]):
        return
    typed = "--config-dir DIR " + " ".join(f"{part.kind}={part.name}" for part in missing)
    if missing[0].kind == "model":
        typed = f"--model-module DIR/model/{missing[0].name}.py"
    if missing[0].kind == "game":
        raise BadInput(
            f"the run played your Function {missing[0].name}, and a checkpoint holds no code: make "
            "it again in Python first, or name a file that does with --game-module FILE.py"
        )
    kinds = [part.kind for part in missing]
    raise BadInput(
        f"the run has your own {' and '.join(kinds)}, and a checkpoint holds no code: give it "
        f"again, with {typed}, or in Python with {'=, '.join(kinds)}="
    )


@contextmanager
def standing_in(kind: str, code: Any) -> Iterator[None]:
    """Take this code for any label of the kind that is read meanwhile; with None, do nothing."""

    if code is not None:
        _STAND_INS[kind] = code
    try:
        yield
    finally:
        _STAND_INS.pop(kind, None)


@contextmanager
def training_with(parts: Sequence[Own]) -> Iterator[None]:
    """Say if the user has changed a value that their code reads, since it got its label.

    What the code changes by itself, such as an archive, makes it no other code. So it keeps its
    label, and the next seed's run still falls in the same group.
    """

    unchanged = [part for part in parts if _label(part.kind, part.name, part.code) == part]
    for part in parts:
        if hasattr(part.code, "state_dict"):  # which a resume has just loaded
            continue
        if part not in unchanged and part.code is _BY_LABEL.get((part.kind, part)):
            notify(f"your {part.kind}, or a value that it reads, has changed; the new one is used")
    try:
        yield
    finally:
        for part in unchanged:
            _FIRST_LABELS[part.kind, f"own:{part.name}#{fingerprint(part.code)}"] = str(part)


@contextmanager
def naming_failures(who: str, code: Any = None, hint: str = "") -> Iterator[None]:
    """Turn an exception into one line that says where in the user's code it was raised."""

    try:
        yield
    except BadInput:
        raise
    except Exception as error:
        said = f"{type(error).__name__}: {error}".partition("\n")[0].rstrip(": ")
        if isinstance(error, KeyError):
            said += hint
        raise _failure(who, _line_of(error) or _defined(code), f"raised {said}") from error


def _failure(who: str, line: str, what: str) -> OwnCodeFailed:
    return OwnCodeFailed(f"{who}, at {line}, {what}" if line else f"{who} {what}")


def _label(kind: str, name: str, code: Any) -> str:
    label = f"own:{name}#{fingerprint(code)}"
    return _FIRST_LABELS.get((kind, label), label)


def name_of(code: Any) -> str:
    if not isinstance(code, functools.partial):
        return getattr(code, "__name__", type(code).__name__).strip("<>")
    shown = (f"{k}={v}" for k, v in code.keywords.items() if isinstance(v, int | float | str))
    return f"{name_of(code.func)}({','.join(shown)})".removesuffix("()")


def _line_of(error: BaseException) -> str:
    """The deepest line in the file that we called into."""

    if isinstance(error, SyntaxError) and error.filename:
        return place(error.filename, error.lineno or 0)
    frames = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if is_the_users(frame.f_globals.get("__name__"))
    ]
    return next((place(*frame) for frame in reversed(frames) if frame[0] == frames[0][0]), "")


def _defined(code: Any) -> str:
    code = code.func if isinstance(code, functools.partial) else code
    functions = (code, *(getattr(code, name, None) for name in ("forward", "ask", "__call__")))
    theirs = (f for f in functions if hasattr(f, "__code__") and is_the_users(f.__module__))
    return next(map(defined_at, theirs), "")
