"""The classes that a config's `kind` can name.

A config never holds an import path, because a checkpoint carries its config, and opening one must
not run code.
"""

import importlib
import pkgutil
from collections.abc import Callable
from typing import Any, TypeVar

C = TypeVar("C", bound=type)


class Kinds(dict[str, Any]):
    def register(self, kind: str) -> Callable[[C], C]:
        """Make a class decorator that adds the class under this name."""

        def add(settings: C) -> C:
            self[kind] = settings
            return settings

        return add


def import_every_file(package: str) -> None:
    """Let the files of one of our packages register their kinds. A new one then needs no list."""
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
        importlib.import_module(module.name)
