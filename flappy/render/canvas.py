"""A scene as pixels, for the terminal, the GIF and the window alike."""

import functools
import itertools
import math

import numpy as np
from PIL import Image, ImageColor, ImageFont

from flappy.games.scenes import Art, Box, Photo, Scene, Text
from flappy.render.masks import LEVELS, Mask, mask

CLEAR = 0  # the palette index of nothing
_CAPTION_HEIGHT, _CAPTION_COLOURS = 26, ("#14181f", "#f5f1e6")
_ROOM_FOR_BLENDS, _NEAR = 180, 10  # of the palette's places; a distance between colours
_PHOTO_COLOURS = ["#" + bytes(rgb).hex() for rgb in itertools.product(range(0, 256, 51), repeat=3)]


def fitting_scale(scene: Scene, width: int, height: int, cells_from: int = 1) -> float:
    scale = min(width / scene.width, height / scene.height)
    return math.floor(scale) if scale >= cells_from else scale  # cells keep one size


class Canvas:
    """Pixels are indices into a palette that grows as colours turn up."""

    def __init__(self) -> None:
        self.palette = np.zeros((256, 3), np.uint8)
        self._indices: dict[str, int] = {}
        # For each colour: its index over any other, at any level of a mask. CLEAR if not known yet.
        self._blends: dict[int, np.ndarray] = {}
        self._sprite = functools.lru_cache(maxsize=512)(self._make_sprite)

    def draw(self, scene: Scene, scale: float, plain: bool = False) -> np.ndarray:
        """Draw a scene from `plain_scene` as pixels [rows, columns].

        `plain` is for the terminal: it has no background, ornaments, art, text or soft edges.
        """
        size = (max(1, round(scene.width * scale)), max(1, round(scene.height * scale)))
        pixels = np.full(size[::-1], CLEAR if plain else self.index(scene.background), np.uint8)
        for shape in scene.boxes:
            if plain and (shape.ornament or isinstance(shape, Text)):
                continue
            if isinstance(shape, Box):
                self._draw_box(pixels, shape, scale, plain)
            elif covered := mask(shape, scale, size):
                self._paint(pixels, covered, self.index(shape.colour), plain)
        return pixels

    def _draw_box(self, pixels: np.ndarray, box: Box, scale: float, plain: bool) -> None:
        left, top, right, bottom, colour, art, turn, _ = box
        (x, width), (y, height) = _span(left, right, scale), _span(top, bottom, scale)
        if not (width and height):
            return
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

    def _paint(self, pixels: np.ndarray, covered: Mask, colour: int, plain: bool) -> None:
        left, top, levels = covered
        under = pixels[top : top + levels.shape[0], left : left + levels.shape[1]]
        if plain:  # even the smallest shape shows
            under[levels >= min(LEVELS // 2, max(1, levels.max()))] = colour
            return
        if (blends := self._blends.get(colour)) is None:
            blends = self._blends[colour] = np.zeros((LEVELS + 1, len(self.palette)), np.uint8)
            blends[0], blends[LEVELS] = np.arange(len(self.palette)), colour
        painted = blends.take(cases := levels * np.uint16(len(self.palette)) + under)
        if not painted.all():
            for case in np.unique(cases[painted == CLEAR]).tolist():
                level, old = divmod(case, len(self.palette))
                blends[level, old] = self._blend(old, colour, level / LEVELS)
            painted = blends.take(cases)
        under[:] = painted

    def _blend(self, old: int, new: int, share: float) -> int:
        """A colour between two. It leaves room in the palette for the scene's own."""
        rgb = ((1 - share) * self.palette[old] + share * self.palette[new]).round()
        nearest, distance = self._nearest(rgb)
        if distance < _NEAR or len(self._indices) >= _ROOM_FOR_BLENDS:
            return nearest
        return self.index("#" + bytes(rgb.astype(np.uint8)).hex())

    def _nearest(self, rgb: np.ndarray) -> tuple[int, float]:
        distances = np.linalg.norm(self.palette[1 : len(self._indices) + 1] - rgb, axis=1)
        return 1 + int(distances.argmin()), float(distances.min())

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
                index, _ = self._nearest(np.array(rgb))
            self._indices[colour] = index
        return self._indices[colour]

    def _photo(self, photo: Photo, width: int, height: int) -> np.ndarray:
        """With six levels each of red, green and blue, so that any picture fits in the palette."""
        image = Image.fromarray(photo.pixels).resize((width, height), Image.Resampling.BOX)
        red, green, blue = np.moveaxis((np.asarray(image, np.uint16) + 25) // 51, 2, 0)
        indices = np.array([self.index(colour) for colour in _PHOTO_COLOURS], np.uint8)
        return indices[36 * red + 6 * green + blue]

    def _make_sprite(
        self, art: Art, colour: str, width: int, height: int, turn: float
    ) -> np.ndarray:
        indices = {k: self.index(v) for k, v in {"#": colour, **art.colours}.items()} | {".": CLEAR}
        pixels = np.array([[indices[letter] for letter in row] for row in art.rows], np.uint8)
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
