"""Playing from the keyboard, in the window."""

from flappy.games import wording
from flappy.games.sides import own_outcome, sides
from flappy.render.human_game import HumanGame
from flappy.render.layout import FlockLayout
from flappy.render.window import QUIT_KEYS, Pace, Window
from flappy.system.text import number

_HAND_OVER, _PAUSE, _AGAIN = "tab", "p", "return"


class PlayWindow:
    def __init__(self, window: Window, pilot: str | None, speed: float) -> None:
        self._window, self._pilot, self._speed = window, pilot, speed
        self._piloted = False

    def play(self, episode: HumanGame) -> bool:
        """Play from the first key until the person dies. Returns False if they quit."""
        window, layout, pace, waiting = self._window, FlockLayout(episode.game, 2, 1), Pace(), True
        taps: list[str] = []  # each gets a step of its own, so that none is lost
        while not episode.over:
            window.listen()
            while window.tapped:
                if (key := window.tapped.popleft()) in QUIT_KEYS:
                    return False
                waiting = key == _PAUSE and not waiting
                if key == _HAND_OVER:
                    self._piloted = bool(self._pilot) and not self._piloted
                elif key != _PAUSE:
                    taps = [*taps, key][:3]
            for _ in range(pace.due(0 if waiting else self._speed / episode.game.step_seconds)):
                if not episode.over:
                    episode.step(taps.pop(0) if taps else None, window.held, self._piloted)
            self._draw(episode, layout, "press a key to go" if waiting else "")
        return True

    def again(self, episode: HumanGame) -> bool:
        """Show the end until the person chooses."""
        window, layout = self._window, FlockLayout(episode.game, 2, 1)
        fate = wording.ending(episode.game, episode.state)
        while True:
            window.listen()
            while window.tapped:
                if (key := window.tapped.popleft()) in (_AGAIN, *QUIT_KEYS):
                    return key == _AGAIN
            self._draw(episode, layout, f"{fate}: Enter plays again")

    def _draw(self, episode: HumanGame, layout: FlockLayout, news: str) -> None:
        game, scores = episode.game, own_outcome(episode.game, episode.state).score[:, 0].tolist()
        names = (wording.score_name(game), "ghost")
        words = [f"{who} {number(score)}" for who, score in zip(names, scores, strict=False)]
        words.append(f"{self._pilot} is playing" if self._piloted else "you are playing")
        if sides(game):
            words[-1] += f" {wording.side_name(game, episode.state)}"
            news = news or ("your move" if episode.is_persons_turn else "")
        usual = "hold left or right" if game.action_bounds else "hold space, or a digit from 1"
        keys = [getattr(game, "controls", usual)]
        if self._pilot:
            keys.append(f"Tab: hand over to {self._pilot}, and back")
        help_line = "     ".join([*keys, "p: pause", "q: quit"])
        self._window.draw(layout.scene(episode.state), "     ".join([*words, news]), help_line)
        self._window.flip()
