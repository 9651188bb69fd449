"""`watch=true`: a generation plays its first training course in the terminal."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from flappy.analysis.playback import MOST_IN_A_FLOCK, Replay, cpu_engine
from flappy.errors import Unsupported, notify
from flappy.games import Courses
from flappy.render import terminal
from flappy.runs.report import Report
from flappy.training.callbacks import Callback
from flappy.training.loop import Trainer


class Watch(Callback):
    def __init__(self, trainer: Trainer, others: Sequence[Callback]) -> None:
        self._trainer, self._others = trainer, others
        self._watching, self._unseen_best = trainer.config.watch, False
        # Asked now: a progress bar replaces stdout, and before Rich 15 hides that it is a terminal.
        if self._watching and not sys.stdout.isatty():
            notify("watch=true shows nothing here, since this is not a terminal")
            self._watching = False

    def on_generation(self, report: Report) -> None:
        if not self.due(report):
            return
        trainer = self._trainer
        config = self._trainer.config
        title = f"generation {report.generation}"
        flock = config.players(report.genomes[:MOST_IN_A_FLOCK].cpu())
        course = Courses.training(1, config.seed, report.generation)
        with trainer.off_the_clock(), self._unless_undrawable(), ExitStack() as stack:
            for other in self._others:
                stack.enter_context(other.hidden())
            screen = stack.enter_context(terminal.screen("space skips, q stops watching"))
            replay = Replay(
                cpu_engine(trainer.engine, flock), flock, course, config.max_steps, title
            )
            self._watching = screen.play(replay, seconds=config.watch_seconds) != terminal.QUIT

    @contextmanager
    def _unless_undrawable(self) -> Iterator[None]:
        try:
            yield
        except Unsupported as reason:
            self._watching = False
            notify(f"watch=true shows nothing, since {reason}")

    def due(self, report: Report) -> bool:
        """Whether to show this generation. Ask only once for each."""
        config, generation = self._trainer.config, report.generation
        self._unseen_best |= report.new_champion
        in_turn = generation > config.watch_after and generation % config.watch_every == 0
        due = self._watching and in_turn and (self._unseen_best or not config.watch_only_best)
        self._unseen_best &= not due
        return due
