"""Replays in the window."""

import itertools
from collections.abc import Iterable, Iterator

from flappy.analysis.playback import Replay
from flappy.games import wording
from flappy.render.layout import FlockLayout
from flappy.render.panel import Panel
from flappy.render.window import QUIT_KEYS, Pace, Window, opened

_KEYS = (
    "space: pause     right: one step     up, down: speed     n: next game     r: again     q: quit"
)
_SPEEDS = (1 / 16, 64)


class ReplayWindow:
    def __init__(self, window: Window, speed: float) -> None:
        self._window, self._speed, self._paused = window, speed, False

    def play(self, replay: Replay) -> str:
        """Show a game, and then its end, until a key leaves it. Returns that key."""
        window = self._window
        layout, panel = FlockLayout(replay.game), Panel(replay)
        pace = Pace()
        moments = replay.moments()
        moment = next(moments)
        while True:
            steps = pace.due(0 if self._paused else self._speed / replay.game.step_seconds)
            window.listen()
            while window.tapped:
                if (key := window.tapped.popleft()) in ("n", "r", *QUIT_KEYS):
                    return key
                steps += self._obey(key)
            for _ in range(steps):
                if moment.action is not None:
                    panel.leave(moment.state)
                    moment = next(moments)

            state, words = moment.state, [replay.title, f"speed {self._speed:g}x"]
            if moment.action is None:
                words.append(
                    wording.ending(replay.game, state) if len(replay.policy) == 1 else "the end"
                )
            elif self._paused:
                words.append("paused")
            caption = "     ".join([layout.caption(state), f"step {state.time:,}", *words])
            room = window.draw(layout.scene(state), caption, _KEYS, panel=True)
            panel.draw(window, room, state)
            window.flip()

    def _obey(self, key: str) -> int:
        """Pause or change the speed as the key says. Returns how many single steps it asks for."""
        self._paused = key == "right" or self._paused != (key == "space")
        factor = {"up": 2, "down": 0.5}.get(key, 1)
        self._speed = min(max(self._speed * factor, _SPEEDS[0]), _SPEEDS[1])
        return key == "right"


def watch(first: Replay, others: Iterable[Replay], speed: float) -> Iterator[Replay]:
    """Yields each show once it has been seen or skipped."""
    with opened(f"flappy: {first.game.name}") as window:
        viewer = ReplayWindow(window, speed)
        for replay in itertools.chain([first], others):
            while (key := viewer.play(replay)) == "r":
                pass
            if key in QUIT_KEYS:
                return
            yield replay
