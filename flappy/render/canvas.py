"""A scene as pixels, for the terminal, the GIF and the window alike."""

import functools
import itertools
import math

import numpy as np
from PIL import Image, ImageColor, ImageFont

from flappy.games import Art, Scene
from flappy.games.scenes import Photo

CLEAR = 0  # the palette index of nothing
_CAPTION_HEIGHT, _CAPTION_COLOURS = 26, ("#14181f", "#f5f1e6")
_PHOTO_COLOURS = ["#" + bytes(rgb).hex() for rgb in itertools.product(range(0, 256, 51), repeat=3)]


def fitting_scale(scene: Scene, width: int, height: int, cells_from: int = 1) -> float:
    scale = min(width / scene.width, height / scene.height)
    return math.floor(scale) if scale >= cells_from else scale  # cells keep one size


class Canvas:
    """Pixels are indices into a palette that grows as colours turn up."""

    def __init__(self) -> None:
        self.palette = np.zeros((256, 3), np.uint8)
        self._indices: dict[str, int] = {}
        self._sprite = functools.lru_cache(maxsize=512)(self._make_sprite)

    def draw(self, scene: Scene, scale: float, plain: bool = False) -> np.ndarray:
        """Draw a scene as pixels [rows, columns]. `plain` has no background, ornaments or art."""
        shape = (max(1, round(scene.height * scale)), max(1, round(scene.width * scale)))
        pixels = np.full(shape, CLEAR if plain else self.index(scene.background), np.uint8)
        for left, top, right, bottom, colour, art, turn, ornament in scene.boxes:
            (x, width), (y, height) = _span(left, right, scale), _span(top, bottom, scale)
            if (plain and ornament) or not (width and height):
                continue
            if isinstance(art, Photo):
                _paste(pixels, self._photo(art, width, height), x, y)
            elif plain or art is None:
                rows = slice(max(y, 0), max(y + height, 0))
                columns = slice(max(x, 0), max(x + width, 0))
                pixels[rows, columns] = self.index(colour)
            else:
                sprite = self._sprite(art, colour, width, height, turn)
                tall, wide = sprite.shape
                _paste(pixels, sprite, x + (width - wide) // 2, y + (height - tall) // 2)
        return pixels

    def captioned(self, pixels: np.ndarray, caption: str) -> np.ndarray:
        """Add a line of text above, at twice the font's size if that fits."""
        paper, ink = map(self.index, _CAPTION_COLOURS)
        bar = np.full((_CAPTION_HEIGHT, pixels.shape[1]), paper, np.uint8)
        text = np.hstack([_glyph(letter) for letter in caption or " "]) * np.uint8(ink)
        if 2 * text.shape[1] + 12 <= bar.shape[1]:
            text = text.repeat(2, 0).repeat(2, 1)
        _paste(bar, text, 6, (_CAPTION_HEIGHT - len(text)) // 2)
        return np.vstack([bar, pixels])

    def index(self, colour: str) -> int:
        if colour not in self._indices:
            rgb, index = ImageColor.getrgb(colour)[:3], len(self._indices) + 1
            if index < len(self.palette):
                self.palette[index] = rgb
            else:
                index = 1 + int(np.square(self.palette[1:] - np.array(rgb)).sum(1).argmin())
            self._indices[colour] = index
        return self._indices[colour]

    def _photo(self, photo: Photo, width: int, height: int) -> np.ndarray:
        """With six levels each of red, green and blue, so that any picture fits in the palette."""
        image = Image.fromarray(photo.pixels).resize((width, height), Image.Resampling.BOX)
        red, green, blue = np.moveaxis((np.asarray(image, np.uint16) + 25) // 51, 2, 0)
        indices = np.array([self.index(colour) for colour in _PHOTO_COLOURS], np.uint8)
        return indices[36 * red + 6 * green + blue]

    def _make_sprite(self, art: Art, colour: str, width: int, height: int, turn: int) -> np.ndarray:
        indices = {k: self.index(v) for k, v in {"#": colour, **art.colours}.items()} | {".": CLEAR}
        rows = art.pixels.split()
        padded = [row.ljust(max(map(len, rows)), ".") for row in rows]
        pixels = np.array([[indices[letter] for letter in row] for row in padded], np.uint8)
        size = (max(1, round(width * art.size[0])), max(1, round(height * art.size[1])))
        image = Image.fromarray(pixels).resize(size, Image.Resampling.NEAREST)
        return np.asarray(image.rotate(-turn, expand=True))


@functools.cache
def _glyph(letter: str) -> np.ndarray:
    mask = ImageFont.load_default_imagefont().getmask(letter if letter.isascii() else "?")
    return (np.array(mask).reshape(mask.size[::-1]) > 0).astype(np.uint8)


def _span(low: float, high: float, scale: float) -> tuple[int, int]:
    """Its first pixel and its size. A box keeps its size as it moves, and never vanishes."""
    size = max(1, math.floor((high - low) * scale + 0.5)) if high > low else 0
    return math.floor(low * scale + 0.5), size


def _paste(pixels: np.ndarray, sprite: np.ndarray, x: int, y: int) -> None:
    sprite = sprite[max(-y, 0) :, max(-x, 0) :]
    target = pixels[max(y, 0) :, max(x, 0) :][: sprite.shape[0], : sprite.shape[1]]
    sprite = sprite[: target.shape[0], : target.shape[1]]
    np.copyto(target, sprite, where=sprite != CLEAR)
