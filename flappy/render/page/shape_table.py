"""A film's shapes, each listed once, so that a frame is only their numbers. scene.js draws them."""

import base64
import io
import math

from PIL import Image

from flappy.games.scenes import Art, Box, Circle, Line, Photo, Polygon, Scene, Shape, Text

_DIGITS = 4  # of a length, at the scene's size
_PHOTO_PIXELS = 600  # along the scene's longer side


class ShapeTable:
    def __init__(self) -> None:
        self._numbers: dict[tuple, int] = {}  # by an entry, and by the shape that it is for
        self._count, self._new = 0, list[tuple]()

    def frame(self, scene: Scene) -> list[int]:
        """The number of the scene's field, and then those of its shapes."""
        numbers, known = [self._number(("field", *scene[:2], scene.background))], self._numbers
        for shape in scene.boxes:
            try:
                numbers.append(known[shape])
            except KeyError:
                numbers.append(known.setdefault(shape, self._number(self._entry(shape, scene))))
            except TypeError:  # a photo can't be a key
                numbers.append(self._number(self._entry(shape, scene)))
        return numbers

    def take_new(self) -> list[tuple]:
        """The entries that have been added since the last call."""
        new, self._new = self._new, []
        return new

    def _number(self, entry: tuple) -> int:
        if entry not in self._numbers:
            self._numbers[entry], self._count = self._count, self._count + 1
            self._new.append(entry)
        return self._numbers[entry]

    def _entry(self, shape: Shape, scene: Scene) -> tuple:
        side = max(scene.width, scene.height)
        decimals = _DIGITS - math.ceil(math.log10(side))

        def rounded(*lengths: float) -> tuple[float, ...]:
            return tuple(round(length, decimals) for length in lengths)

        match shape:
            case Box(left, top, right, bottom, colour, art, turn):
                edges = rounded(left, top, right, bottom)
                if isinstance(art, Photo):
                    pixels = _PHOTO_PIXELS * max(right - left, bottom - top) / side
                    return "photo", *edges, _as_webp(art, max(1, math.ceil(pixels)))
                if art:
                    return "art", *edges, self._number(_sprite(art, colour)), round(turn, 1)
                return "box", colour, *edges
            case Line(x1, y1, x2, y2, colour, width):
                return "line", colour, *rounded(x1, y1, x2, y2, width)
            case Circle(x, y, radius, colour):
                return "circle", colour, *rounded(x, y, radius)
            case Polygon(points, colour):
                return "polygon", colour, tuple(rounded(*point) for point in points)
            case Text(x, y, text, colour, size):
                return "text", colour, *rounded(x, y, size or 0), text


def _sprite(art: Art, colour: str) -> tuple:
    return "sprite", tuple(art.rows), (("#", colour), *art.colours.items()), *map(float, art.size)


def _as_webp(photo: Photo, longest_side: int) -> str:
    image, file = Image.fromarray(photo.pixels), io.BytesIO()
    image.thumbnail((longest_side, longest_side), Image.Resampling.BOX)
    is_a_drawing = image.getcolors(256) is not None
    image.save(file, "webp", lossless=is_a_drawing, quality=20 if is_a_drawing else 70, method=0)
    return base64.b64encode(file.getvalue()).decode()
