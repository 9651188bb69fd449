"""A window, on pygame-ce: the scene, a line of help, and the keys that are pressed."""

import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import pygame

from flappy.errors import BadInput
from flappy.games import Scene
from flappy.render.canvas import Canvas
from flappy.system.text import harmless

PAPER, INK, DIM, ACCENT = "#14181f", "#f5f1e6", "#8b95a5", "#ffd21f"
QUIT_KEYS = ("escape", "q")

_SIZE = (1200, 680)
_BAR = 44  # above the scene, and below it
_FRAME_SECONDS = 1 / 60


def check_display() -> None:
    chosen = os.environ.get("SDL_VIDEODRIVER")
    try:
        pygame.display.init()
        found = chosen or pygame.display.get_driver() not in ("offscreen", "dummy")
    except pygame.error:
        found = False
    if not found:
        raise BadInput("there is no display for a window; `flappy replay` works without one")


class Window:
    def __init__(self, title: str) -> None:
        pygame.display.set_caption(harmless(title))
        self.surface = pygame.display.set_mode(_SIZE, pygame.RESIZABLE)
        self.held: set[str] = set()
        self.tapped: deque[str] = deque()  # keys that went down, oldest first
        self._canvas, self._next_frame = Canvas(), 0.0
        self._fonts = {size: pygame.font.Font(None, size) for size in (18, 22, 32)}

    def listen(self) -> None:
        for event in pygame.event.get():
            if event.type == pygame.QUIT:
                self.tapped.append(QUIT_KEYS[0])
            elif event.type == pygame.KEYDOWN:
                self.tapped.append(pygame.key.name(event.key))
                self.held.add(self.tapped[-1])
            elif event.type == pygame.KEYUP:
                self.held.discard(pygame.key.name(event.key))

    def draw(self, scene: Scene, caption: str, keys: str, panel: bool = False) -> pygame.Rect:
        """Draw a scene. Returns the room that is left for a panel, beside it or under it."""
        self.surface.fill(PAPER)
        whole = self.surface.get_rect().inflate(-24, -2 * _BAR)
        wide = scene.width > 2 * scene.height
        width, height = whole.size
        if panel:
            width, height = (width, int(0.53 * height)) if wide else (int(0.55 * width), height)
        scale = max(min(width / scene.width, height / scene.height), 1e-3)
        pixels = self._canvas.draw(scene, int(scale) if scale > 4 else scale)
        picture = pygame.image.frombuffer(pixels.tobytes(), pixels.shape[::-1], "P")
        picture.set_palette(self._canvas.palette.tolist())
        place = picture.get_rect(center=pygame.Rect(whole.topleft, (width, height)).center)
        self.surface.blit(picture, place)
        self.write(caption, INK, 32, midleft=(whole.left, _BAR // 2))
        self.write(keys, DIM, 22, midleft=(whole.left, whole.bottom + _BAR // 2))
        return whole.clip(whole.move(0, height + 12) if wide else whole.move(width + 12, 0))

    def write(self, text: str, colour: str, size: int = 18, **place: tuple[float, float]) -> None:
        letters = self._fonts[size].render(harmless(text), True, colour)
        self.surface.blit(letters, letters.get_rect(**place))

    def flip(self) -> None:
        """Show what was drawn, and wait for the next frame."""
        pygame.display.flip()
        self._next_frame = max(self._next_frame + _FRAME_SECONDS, time.monotonic())
        time.sleep(max(0, self._next_frame - time.monotonic()))


class Pace:
    """How many steps are due, by the clock."""

    def __init__(self) -> None:
        self._owed, self._then = 0.0, time.monotonic()

    def due(self, steps_per_second: float) -> int:
        now = time.monotonic()
        seconds = min(now - self._then, 4 * _FRAME_SECONDS)  # a stall is not made up for
        self._owed += seconds * steps_per_second
        steps, self._owed, self._then = int(self._owed), self._owed % 1, now
        return steps


@contextmanager
def opened(title: str) -> Iterator[Window]:
    pygame.display.init()
    pygame.font.init()
    try:
        yield Window(title)
    finally:
        pygame.quit()
