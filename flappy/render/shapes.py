"""A game's shapes in the one form that is drawn: plain finite numbers, and colours as #rrggbb."""

import functools
import math
from typing import Any

from PIL import ImageColor

from flappy.errors import Unsupported
from flappy.games import State
from flappy.games.scenes import Box, Circle, Line, Polygon, Scene, Shape, Text
from flappy.system.text import harmless

_TEXT_SIZE = 1 / 20  # of the scene's height
_LONGEST_TEXT = 200


def scene_of(game: Any, state: State) -> Scene:
    return plain_scene(game.scene(state), game.name)


def plain_scene(scene: Any, game: str) -> Scene:
    """The same picture, with a turned box as a polygon. Unsupported names what can't be drawn."""
    try:
        if not isinstance(scene, Scene):
            raise TypeError(f"it is a {type(scene).__name__}, and no flappy.Scene")
        width, height = _numbers(scene.width, scene.height)
        if min(width, height) <= 0:
            raise ValueError("its width and height must be above 0")
        shapes = [_remembered(shape, height) for shape in scene.boxes]
        return Scene(width, height, shapes, _colour(scene.background))
    except (TypeError, ValueError) as error:
        raise Unsupported(f"{game}'s scene can't be drawn: {error}") from None


def moved(shape: Shape, x: float, y: float) -> Shape:
    match shape:
        case Box(left, top, right, bottom):
            return Box(left + x, top + y, right + x, bottom + y, *shape[4:])
        case Line(x1, y1, x2, y2):
            return Line(x1 + x, y1 + y, x2 + x, y2 + y, *shape[4:])
        case Polygon(points):
            return shape._replace(points=tuple((u + x, v + y) for u, v in points))
    return shape._replace(x=shape.x + x, y=shape.y + y)


def _remembered(shape: Any, scene_height: float) -> Shape:
    """Most of a scene's shapes were in the one before."""
    try:
        # 1 and 1.0 are the same key, but other texts.
        return (_plain if isinstance(shape, Text) else _cached)(shape, scene_height)
    except TypeError:  # it holds a list or an array, which can't be a key
        return _plain(shape, scene_height)


def _plain(shape: Any, scene_height: float) -> Shape:
    if not isinstance(shape, Shape):
        raise TypeError(f"a {type(shape).__name__} is no Box, Line, Circle, Polygon or Text")
    try:
        colour, ornament = _colour(shape.colour), bool(shape.ornament)
        match shape:
            case Box(art=art, turn=turn):
                left, top, right, bottom, turn = _numbers(*shape[:4], turn)
                box = Box(left, top, right, bottom, colour, art, turn, ornament)
                return Polygon(_corners(box), colour, ornament) if turn and not art else box
            case Line():
                x1, y1, x2, y2, width = _numbers(*shape[:4], shape.width)
                return Line(x1, y1, x2, y2, colour, max(width, 0), ornament)
            case Circle():
                x, y, radius = _numbers(*shape[:3])
                return Circle(x, y, max(radius, 0), colour, ornament)
            case Polygon(points):
                return Polygon(tuple(_numbers(x, y) for x, y in points), colour, ornament)
        size = _TEXT_SIZE * scene_height if shape.size is None else shape.size
        x, y, size = _numbers(shape.x, shape.y, size)
        text = shape.text.item() if hasattr(shape.text, "item") else shape.text
        return Text(x, y, harmless(str(text))[:_LONGEST_TEXT], colour, max(size, 0), ornament)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"in a {type(shape).__name__}, {error}") from None


_cached = functools.lru_cache(maxsize=8192, typed=True)(_plain)


def _numbers(*values: Any) -> tuple[float, ...]:
    numbers = tuple(map(float, values))
    if not math.isfinite(sum(numbers)):
        raise ValueError("a number is NaN or infinite")
    return numbers


def _colour(colour: Any) -> str:
    if not isinstance(colour, str):
        raise TypeError(f'a colour is a text such as "#ff8800", and not {colour!r}')
    return _hexadecimal(colour)


@functools.lru_cache(maxsize=1024)
def _hexadecimal(colour: str) -> str:
    return "#" + bytes(ImageColor.getrgb(colour)[:3]).hex()


def _corners(box: Box) -> tuple[tuple[float, float], ...]:
    centre = complex(box.left + box.right, box.top + box.bottom) / 2
    turn = complex(math.cos(math.radians(box.turn)), math.sin(math.radians(box.turn)))
    xs, ys = (box.left, box.right, box.right, box.left), (box.top, box.top, box.bottom, box.bottom)
    corners = (centre + (complex(x, y) - centre) * turn for x, y in zip(xs, ys, strict=True))
    return tuple((corner.real, corner.imag) for corner in corners)
