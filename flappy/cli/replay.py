"""`flappy replay`"""

import itertools
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import cast

from flappy.analysis import past_champions
from flappy.analysis.playback import MOST_IN_A_FLOCK, Replay, cpu_engine
from flappy.cli.players import Player, chosen_player
from flappy.cli.shell import announcing_compilation, check_a_window_can_open
from flappy.engines.function_engine import FunctionEngine
from flappy.engines.function_game import FunctionGame
from flappy.errors import BadInput, notify
from flappy.games import Courses
from flappy.interop import opening
from flappy.render import gif, results, terminal
from flappy.runs import folder, recordings
from flappy.runs.listing import LAST
from flappy.system import files, interrupts
from flappy.system.text import number, say
from flappy.training.loop import stored_flock

_GIF_SECONDS = 20


def main(given: Namespace) -> None:
    _check(given)
    is_recording = given.run and recordings.is_recording(folder.expand(given.run))
    if given.milestones and not is_recording:
        return _milestones(given)
    if is_recording:
        replays = iter([_recorded(given)])
    elif isinstance((player := _player(given)).config.game, FunctionGame):
        return _call_the_function(player, given)
    else:
        replays = _played(player, given)
    if given.gif is not None or given.record is not None:
        _write(next(replays), given)
    elif given.window:
        from flappy.render.replay_window import watch

        with interrupts.raising():
            for replay in watch(next(replays), replays, given.speed):
                _report(replay)
    else:
        _watch(replays, given.speed)


def _check(given: Namespace) -> None:
    several, film, record = (given.games or 1) > 1, given.gif is not None, given.record is not None
    if record and (several or given.last or given.flock):
        raise BadInput("--record writes one player's whole game: no --games, --last or --flock")
    if record and not film and given.speed != 1:
        raise BadInput("--speed has no effect on --record, which keeps every step")
    if film and several:
        raise BadInput("--gif shows one game, so it takes no --games")
    if given.seconds and not film:
        raise BadInput("--seconds is the length of a --gif")
    if given.window and (film or record):
        raise BadInput("--gif and --record write a file and exit, so they take no --window")
    if given.milestones and (not film or record or given.generation or given.last):
        raise BadInput("--milestones needs a --gif, and takes no --record, --generation or --last")
    if (given.milestones or given.generation) and (given.flock or given.pilot):
        raise BadInput("a run keeps only its earlier champions, so leave out --flock and --pilot")
    if given.cell and (given.milestones or given.generation or given.flock):
        raise BadInput(
            "--cell shows one elite, so it takes no --flock, --generation or --milestones"
        )
    if record:
        opening.check_recording_destination(folder.expand(given.record))
    if film:
        files.check_destination(folder.expand(given.gif), ".gif", mark=gif.MARK)
    if given.window:
        check_a_window_can_open()


def _call_the_function(player: Player, given: Namespace) -> None:
    if given.gif or given.record or given.flock or given.last or given.window or given.speed != 1:
        raise BadInput(
            "a Function shows its own game, so only --seed, --games and --generation act"
        )
    engine = cast(FunctionEngine, player.engine())
    for seed in range(given.seed or 0, (given.seed or 0) + (given.games or 1)):
        say(engine.show(player.policy, Courses.test(1, seed), player.config.max_steps))


def _recorded(given: Namespace) -> Replay:
    others = (given.pilot, given.game, given.set, given.max_steps, given.flock, given.record)
    past = given.generation or given.milestones or given.against or given.cell
    if any(others) or past or given.seed is not None or (given.games or 1) > 1:
        raise BadInput("a recording is one fixed game: it takes only options for how to show it")
    with announcing_compilation():
        recording = opening.open_recording(folder.expand(given.run))
        game, actions = recording.game, recording.policy()
        engine = recording.replayer()
    title = "scripted course" if recording.course else f"seed {recording.seed}"
    replay = Replay(engine, actions, recording.courses(), recording.steps, title, given.last)
    if (then := recording.ending) and then != recordings.Ending.of(game.outcome(replay.end)):
        notify(
            f"the rules of {game.name} have changed since this was recorded, or this machine "
            f"rounds differently: it scored {number(then.score)} in {then.steps:,} steps"
        )
    return replay


def _milestones(given: Namespace) -> None:
    player = chosen_player(given)
    assert player.path
    champions = past_champions.early_middle_late(player.path)
    replays = past_champions.replays(champions, next(_played(player, given)))
    _save_gif(
        gif.side_by_side(replays, given.seconds or _GIF_SECONDS, given.speed, gif.MARK), given
    )
    for replay in replays:
        say(results.ending(replay))


def _player(given: Namespace) -> Player:
    player = chosen_player(given)
    if given.generation and player.path:
        genome = past_champions.at_generation(player.path, given.generation).genome
        return player._replace(policy=player.config.players(genome[None]))
    return _flock(player) if given.flock else player


def _played(player: Player, given: Namespace) -> Iterator[Replay]:
    if given.run is None and player.path:
        say(f"The newest run is {player.path.parent}")
    engine, steps = player.engine(), player.config.max_steps
    if not any(change.startswith(("device=", "engine=")) for change in given.set):
        engine = cpu_engine(engine, player.policy)
    games = given.games or (None if given.window else 1)  # a window has a key for the next
    for seed in itertools.islice(itertools.count(given.seed or 0), games):
        course = Courses.test(1, seed)
        engine.judge(player.policy[:1], course, steps)
        yield Replay(engine, player.policy, course, steps, f"seed {seed}", given.last)


def _flock(player: Player) -> Player:
    """The population in the run's last.pt."""
    if player.path is None:
        raise BadInput("--flock shows a run's population, so it takes no --pilot")
    try:
        genomes = stored_flock(player.path).genomes[:MOST_IN_A_FLOCK]
    except BadInput as reason:
        raise BadInput(f"--flock needs the run's {LAST}; {reason}") from None
    return player._replace(policy=player.config.players(genomes))


def _write(replay: Replay, given: Namespace) -> None:
    if given.record is not None:
        if replay.end.time > (most := recordings.most_steps(replay.game)):
            raise BadInput(f"--record takes at most --max-steps {most}")
        recording = recordings.Recording.of(replay.engine, given.seed or 0, [], replay.trace())
        opening.save_recording(recording, folder.expand(given.record))
        say(f"Recorded {recording.steps:,} steps in {given.record}")
    if given.gif is not None:
        _save_gif(gif.film(replay, given.seconds or _GIF_SECONDS, given.speed, gif.MARK), given)
    say(results.ending(replay))


def _save_gif(content: bytes, given: Namespace) -> None:
    files.write(folder.expand(given.gif), content)
    say(f"Wrote {given.gif} ({len(content) / 1000:,.0f} kB)")


def _watch(replays: Iterable[Replay], speed: float) -> None:
    """Show each game in the terminal. In a pipe, print only the results."""
    for replay in replays:
        if sys.stdout.isatty():
            with interrupts.raising(), terminal.screen("q quits, space skips") as screen:
                if screen.play(replay, speed) == terminal.QUIT:
                    return
        _report(replay)


def _report(replay: Replay) -> None:
    if replay.last and len(replay.policy) == 1:
        for line in results.step_table(replay.game, replay.moments()):
            say(line)
    say(results.ending(replay))
