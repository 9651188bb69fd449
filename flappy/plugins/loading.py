"""Running the files and modules that a user has named, and remembering which those were."""

import importlib
import inspect
import itertools
import os
import sys
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import cloudpickle

from flappy.errors import BadInput
from flappy.plugins import labels
from flappy.plugins.lines import USER_MODULE
from flappy.system.torch_state import standard_torch

# What the user has named in this process. A checkpoint can add to none of them.
IMPORTED: set[str] = set()
MODEL_FILES: dict[Path, None] = {}  # in order
ALLOWED: set[str] = set()  # texts for game.kwargs, each of which could name a file

_FILES_RUN = itertools.count()
_FOLDERS: set[str] = set()  # that those files have added to `sys.path`


def python_file(file: str | os.PathLike) -> Path:
    path = Path(os.path.abspath(os.path.expanduser(file)))
    if path.suffix != ".py" or not path.is_file():
        raise BadInput(f"{file}: no such .py file")
    return path


def run_file(path: Path) -> types.ModuleType:
    """Run a user's file, which may import the files beside it, now or later."""
    _import_from(path.parent)
    module = types.ModuleType(f"{USER_MODULE}{next(_FILES_RUN)}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    cloudpickle.register_pickle_by_value(module)  # a worker process could not import it
    with standard_torch():  # which undoes its changes to torch's settings
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _import_from(folder: Path) -> None:
    """Look there after the installed packages, but before the folder of any earlier file."""
    for name in (file.stem for file in folder.glob("*.py")):
        origin = getattr(sys.modules.get(name), "__file__", None)
        if origin and os.path.dirname(origin) in _FOLDERS - {str(folder)}:
            del sys.modules[name]  # another game's helper of the same name
    if str(folder) in _FOLDERS or str(folder) not in sys.path:
        _FOLDERS.add(str(folder))
        others = [place for place in sys.path if place in _FOLDERS - {str(folder)}]
        sys.path[:] = [*(p for p in sys.path if p not in _FOLDERS), str(folder), *others]
        importlib.invalidate_caches()


def import_module(name: str) -> None:
    try:
        with standard_torch():
            importlib.import_module(name)
    except (ImportError, TypeError, ValueError) as error:
        raise BadInput(
            f"{name} is no .py file, and can't be imported as a module: {error}"
        ) from None
    IMPORTED.add(name)


def load_part(kind: str, file: str | os.PathLike) -> str:
    """Run a user's file, and return the label of the function or class that it is there for."""
    path = python_file(file)
    with labels.naming_failures(f"the {kind} {path.stem}"):
        module = run_file(path)
    public = {k: v for k, v in vars(module).items() if callable(v) and not k.startswith("_")}
    written = {k: v for k, v in public.items() if inspect.getmodule(v) is module}
    names = (kind, path.stem.lower(), path.stem.lower().replace("_", ""))
    named = [code for name, code in written.items() if name.lower() in names]
    chosen = [public[kind]] if kind in public else named or list(written.values())
    if len(chosen) != 1:
        raise BadInput(f"{file} must define one function or class, or one that is named {kind}")
    if kind == "model":
        MODEL_FILES[path] = None
    return labels.offer(kind, chosen[0], path.stem)


def texts(value: Any) -> Iterator[str]:
    """Every text in plain data, with the keys of its dicts."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from texts(item)
