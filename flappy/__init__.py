"""Batched neuroevolution in PyTorch: a whole population plays at once.

docs/extending.md describes these names. Each is imported at its first use, so that the command
line can answer --help without torch.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flappy.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name[0].isupper() or name in _FUNCTIONS:
        from flappy import api

        if name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module 'flappy' has no attribute {name!r}")


_FUNCTIONS = ("check_game", "configure", "evaluate", "load_champion", "register", "train")
