"""Stopping a loop of a user's that never ends, where their code runs as it is written."""

import sys
import time
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from flappy.errors import BrokenContract
from flappy.plugins.lines import current_line, is_the_users

ENDLESS = "has a loop that doesn't end"
FEWEST_ROUNDS, SECONDS = 10_000, 10.0  # a loop is taken for endless when it has passed both
QUESTIONS = {Tensor.__bool__, Tensor.item, Tensor.equal, torch.equal}


class LoopGuard(TorchFunctionMode):
    """Counts the `bool()` and `item()` calls in a row that come from a user's code.

    The engine makes one between steps, which starts the count again.
    """

    _asked, _since = 0, 0.0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in QUESTIONS:
            self._asked = (
                self._asked + 1 if is_the_users(sys._getframe(1).f_globals.get("__name__")) else 0
            )
            if self._asked == 1:
                self._since = time.monotonic()
            elif self._asked > FEWEST_ROUNDS and time.monotonic() > self._since + SECONDS:
                raise BrokenContract(f"{current_line()} {ENDLESS} within {SECONDS:g} seconds")
        return func(*args, **kwargs or {})
