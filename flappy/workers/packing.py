"""Pickling a user's code for the workers, with the values that it reads.

cloudpickle sends what a script or a notebook defines. This adds what games keep at the top of their
files: pygame's objects, and names such as `from random import randint`.
"""

import collections
import importlib
import io
import pickle
import random
import sys
from types import CodeType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from flappy.system.draws import seed_globals
from flappy.workers.heartbeat import STARTING_SECONDS, heartbeat


def dumps(value: Any, pygame: Any = None) -> bytes:
    """It may raise anything, since pickling runs the user's own code."""
    _Pickler(pickled := io.BytesIO(), pygame).dump(value)
    return pickled.getvalue()


def pack(game: Any) -> bytes:
    """A game's code, for `unpack`."""
    pygame = sys.modules.get("pygame")
    return dumps((_Started(pygame) if pygame else None, game), pygame)


def unpack(packed: bytes) -> Any:
    """A new copy. The modules that it needs are imported, with the same random numbers anywhere."""
    seed_globals(0)
    with heartbeat.allowing(STARTING_SECONDS):
        return pickle.loads(packed)[1]


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, pygame: Any) -> None:
        own = {CodeType: _code, random.Random: _generator, np.random.RandomState: _generator}
        own |= _pygame_reducers(pygame) if pygame else {}
        self.dispatch_table = collections.ChainMap(own, cloudpickle.Pickler.dispatch_table)
        super().__init__(file)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):  # a lazy one too, such as pygame.surfarray
            return self.dispatch_table[ModuleType](value)
        return super().reducer_override(value)


def _code(code: CodeType) -> tuple:
    """cloudpickle leaves out the file's name, which messages need."""
    make, parts = cloudpickle.Pickler.dispatch_table[CodeType](code)
    return _in_file, (make, parts, code.co_filename)


def _in_file(make: Any, parts: tuple, file: str) -> CodeType:
    return make(*parts).replace(co_filename=file)


def _generator(generator: Any) -> Any:
    """A global generator stands for the worker's own, which the course seeds."""
    for numpys in (False, True):
        if generator is _global_generator(numpys):
            return _global_generator, (numpys,)
    return generator.__reduce__()


def _global_generator(numpys: bool) -> Any:
    return (np.random.rand if numpys else random.choice).__self__  # type: ignore[union-attr]


class _Started:
    """pygame in the state that the file's first lines have left it in."""

    def __init__(self, pygame: Any) -> None:
        window = pygame.display.get_surface()
        self._state = pygame.display.get_init(), window.get_size() if window else None

    def __reduce__(self) -> tuple:
        return _start, self._state


def _start(started: bool, window: tuple[int, int] | None) -> None:
    if started:
        _pygame().init()
    if window:
        _pygame().display.set_mode(window)


def _pygame_reducers(pygame: Any) -> dict:
    def surface(one: Any) -> tuple:
        if one is pygame.display.get_surface():
            return _window, ()
        layout = "RGBA" if one.get_masks()[3] else "RGB"
        colour_key, plain = one.get_colorkey(), one.copy()
        plain.set_colorkey(None)
        pixels = pygame.image.tobytes(plain, layout)
        return _surface, (pixels, one.get_size(), layout, colour_key, one.get_alpha())

    return {
        pygame.Surface: surface,
        pygame.mask.Mask: lambda one: (_mask, (one.to_surface(unsetcolor=(0, 0, 0, 0)),)),
        type(pygame.time.Clock()): lambda one: (_clock, ()),
        pygame.font.Font: lambda one: (_font, (one.get_height(),)),
        pygame.mixer.Sound: lambda one: (_sound, ()),
    }


def _window() -> Any:
    return _pygame().display.get_surface()


def _surface(pixels: bytes, size: tuple, layout: str, colour_key: Any, alpha: int | None) -> Any:
    surface = _pygame().image.frombytes(pixels, size, layout)
    surface.set_colorkey(colour_key)
    surface.set_alpha(alpha)
    return surface


def _mask(picture: Any) -> Any:
    return _pygame().mask.from_surface(picture)


def _clock() -> Any:
    return _pygame().time.Clock()


def _font(height: int) -> Any:
    """pygame's own, of about that height: a font doesn't tell which file it came from."""
    _pygame().font.init()
    return _pygame().font.Font(_pygame().font.get_default_font(), height)


def _sound() -> Any:
    """A silent one, since nobody hears a worker."""
    _pygame().mixer.init()
    return _pygame().mixer.Sound(buffer=bytes(16))


def _pygame() -> Any:
    return importlib.import_module("pygame")
