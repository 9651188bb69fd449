"""`flappy replay`"""

import sys
from collections.abc import Iterator
from typing import NamedTuple

from flappy.analysis.playback import moments
from flappy.cli import interrupts
from flappy.cli.hints import announcing_compilation
from flappy.cli.players import Request
from flappy.engines import make_engine
from flappy.engines.base import Engine, Stretch
from flappy.errors import BadInput
from flappy.games.courses import Courses
from flappy.policies import Policy
from flappy.runs import folder, recordings
from flappy.view import results, terminal
from flappy.view.text import say


class Show(NamedTuple):
    engine: Engine
    policy: Policy
    courses: Courses
    max_steps: int

    def trace(self, game: int) -> Iterator[Stretch]:
        return self.engine.trace(self.policy, self.courses[game : game + 1], self.max_steps)


def replay(
    request: Request, seed: int | None, games: int, last: int | None, record: str | None
) -> None:
    if record is not None:
        if games > 1 or last:
            raise BadInput("--record writes one whole game, so it takes no --games or --last")
        recordings.check_destination(folder.expand(record))

    if request.run and recordings.is_recording(folder.expand(request.run)):
        if request != Request(request.run) or seed is not None or games > 1 or record:
            raise BadInput("a recording is one fixed game, so it takes no option but --last")
        recording = recordings.load(folder.expand(request.run))
        with announcing_compilation():
            engine = make_engine(recording.game, recording.policy())
        show = Show(engine, recording.policy(), recording.courses(), len(recording.actions))
    else:
        player = request.player()
        courses = Courses.test(games, seed or 0)
        show = Show(player.engine(), player.policy, courses, player.config.max_steps)

    if record is None:
        _watch(show, last)
        return
    if show.max_steps > recordings.MAX_STEPS:
        raise BadInput(f"--record takes at most --max-steps {recordings.MAX_STEPS}")
    recording = recordings.Recording.of(show.engine.game, seed or 0, [], show.trace(0))
    recordings.save(recording, folder.expand(record))
    say(f"Recorded {len(recording.actions):,} steps in {record}")


def _watch(show: Show, last: int | None) -> None:
    """In a pipe there is nothing to watch, so only the results are printed."""
    game, in_terminal = show.engine.game, sys.stdout.isatty()
    for index, seed in enumerate(show.courses.seeds.tolist()):
        title = "scripted course" if show.courses.script.numel() else f"seed {seed}"
        if last or not in_terminal:
            shown = list(moments(game, show.trace(index), last or 1))
            final = shown[-1].state
        if in_terminal:
            with interrupts.raising(), terminal.screen() as screen:
                final = screen.play(
                    game, shown if last else moments(game, show.trace(index)), title
                )
        if last:
            for line in results.step_table(game, shown):
                say(line)
        say(f"{game.name}, {title}: {results.ending(game, final)}")
