"""Listeners that show a run as it trains: the champion as a GIF, and the flock in the terminal."""

import time
from collections.abc import Callable

from flappy.analysis.playback import MOST_IN_A_FLOCK, Show
from flappy.config import Config
from flappy.engines.base import Engine
from flappy.errors import Unsupported
from flappy.games.courses import Courses
from flappy.objectives.champion import Champion
from flappy.policies import Population
from flappy.runs.report import Report
from flappy.view import gif, terminal

_FILMING_SHARE = 0.03  # of the run's time, for the previews; and as much for the last film
_WORK_ON_A_FILM = (0.15, 0.6)  # seconds, at least and at most


class Camera:
    """Films each new champion on test course 0, as often as its share of the time allows."""

    def __init__(self, config: Config, engine: Engine, publish: Callable[[bytes], None]) -> None:
        self._config, self._engine, self._publish = config, engine, publish
        self._filmed: Champion | None = None
        self._began = time.monotonic()
        self._next = self._began + _WORK_ON_A_FILM[0] / _FILMING_SHARE

    def add(self, report: Report) -> None:
        if (began := time.monotonic()) >= self._next:
            self.preview(report.snapshot.champion)
            self._next = began + (time.monotonic() - began) / _FILMING_SHARE

    def preview(self, champion: Champion | None) -> None:
        if champion is not self._filmed:
            self.film(champion, to_the_end=False)

    def film(self, champion: Champion | None, to_the_end: bool = True) -> None:
        """A short run gets a short film."""
        config, self._filmed, now = self._config, champion, time.monotonic()
        if champion is None or not config.gif_seconds:
            return
        player = Population(config.network, champion.genome[None])
        show = Show(self._engine, player, Courses.test(1), config.max_steps)
        least, most = _WORK_ON_A_FILM
        deadline = now + min(max(least, _FILMING_SHARE * (now - self._began)), most)
        try:
            content = gif.film(show, config.gif_seconds, 1, gif.SMALL, deadline, to_the_end)
        except Unsupported:  # a game with no scene
            return
        self._publish(content)


class Spectator:
    """`watch=true`: a generation plays its first training course, without the hard gaps."""

    def __init__(self, config: Config, engine: Engine) -> None:
        self._config, self._engine, self._watching = config, engine, config.watch
        self._unseen_best = False

    def due(self, report: Report) -> bool:
        """To be asked once for each generation."""
        config, generation = self._config, report.generation
        self._unseen_best |= report.new_champion
        in_turn = generation > config.watch_after and generation % config.watch_every == 0
        due = self._watching and in_turn and (self._unseen_best or not config.watch_only_best)
        self._unseen_best &= not due
        return due

    def watch(self, report: Report) -> None:
        config = self._config
        flock = Population(config.network, report.genomes[:MOST_IN_A_FLOCK])
        course = Courses.training(1, config.seed, report.generation)
        show = Show(
            self._engine, flock, course, config.max_steps, f"generation {report.generation}"
        )
        with terminal.screen("space skips, q stops watching") as screen:
            self._watching = screen.play(show, seconds=config.watch_seconds) != terminal.QUIT
