"""Each command's arguments and help. This imports no torch, so that --help is quick."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from flappy.errors import BadInput

COMMANDS = {
    "train": "Train a population. For example: model=conv seed=3 'model.hidden=[16,8]'",
    "evaluate": "Score a champion or a pilot on test courses, and examine its deaths.",
    "replay": "Watch a champion, its flock, a pilot or a recording, or save a game as a GIF.",
    "play": "Play from the keyboard, in a window.",
    "compare": "Rank runs, game by game, on the same test courses.",
    "report": "Write runs as one web page, with their games, networks and learning curves.",
    "prove": "Prove that a champion survives every possible course, or find one that kills it.",
    "draw": "Draw a champion's network, or an archive's heat map.",
    "export": "Write a champion as an ONNX file, or a snake as neurosnake's files.",
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, name: str, description: str, epilog: str | None = None) -> None:
        layout = argparse.RawDescriptionHelpFormatter
        super().__init__(
            name, None, description, epilog, formatter_class=layout, allow_abbrev=False
        )

    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized") and self.prog.endswith("train"):
            message += "; settings are written key=value, such as generations=3"
        elif message.startswith("unrecognized") and "=" in message:
            message += "; only `train` takes key=value, and the others take --set key=value"
        raise BadInput(message)

    def option(self, name: str, help: str, **how: Any) -> None:
        self.add_argument(*name.split(), help=help, **how)

    def flag(self, name: str, help: str) -> None:
        self.option(name, help, action="store_true")

    def repeated(self, name: str, metavar: str, help: str) -> None:
        self.option(name, help, action="append", default=[], metavar=metavar)


def parse(words: Sequence[str]) -> tuple[str, argparse.Namespace]:
    """Return the command and its arguments. For --help it prints, and raises SystemExit."""
    listing = "\n".join(f"  {name:10}{summary}" for name, summary in COMMANDS.items())
    top = _Parser("flappy", "Evolve networks that play Flappy Bird, Snake and T-Rex.", listing)
    top.option("command", "one of those below", choices=COMMANDS, metavar="COMMAND")
    command = top.parse_args(words[:1] or ["--help"]).command
    parser = _Parser(f"flappy {command}", COMMANDS[command])
    declarations = (_train, _evaluate, _replay, _play, _compare, _report, _prove, _draw, _export)
    dict(zip(COMMANDS, declarations, strict=True))[command](parser)
    parser.repeated(
        "--game-module", "FILE.py", "run this file, or import this module, for its games"
    )
    parser.repeated("--model-module", "FILE.py", "run this file, for a run with your own model")
    parser.repeated("--allow", "TEXT", "let a stored run's game.kwargs hold this text")
    words = list(words[1:])
    if "--cell" in words[:-1]:  # or argparse would take -1,2 for an option
        place = words.index("--cell")
        words[place : place + 2] = ["=".join(words[place : place + 2])]
    return command, parser.parse_intermixed_args(words)


def _between(low: float, high: float) -> Callable[[str], float]:
    """A whole number if `low` is one."""

    def number(text: str) -> float:
        if not low <= (value := type(low)(text)) <= high:
            raise argparse.ArgumentTypeError(f"must be from {low:,} to {high:,}, not {text}")
        return value

    return number


def _train(p: _Parser) -> None:
    from flappy.config.yaml_files import CONF, GROUPS, options

    groups = "\n".join(f"  {group}={'|'.join(options(group))}" for group in GROUPS)
    text = (CONF / "config.yaml").read_text(encoding="utf-8")
    keys = text[text.index("\n\n") + 2 : text.index("\nhydra:")]
    p.epilog = f"groups:\n{groups}\n\nother keys, with their defaults:\n\n{keys}"
    p.option("overrides", "Hydra overrides", nargs="*", metavar="key=value")
    p.flag("-m --multirun", "sweep over values such as seed=0,1,2")
    p.option("-c --cfg", "print the whole config, and exit", choices=["job"])
    p.option("-cd --config-dir", "a folder with your own game/, fitness/, experiment/ and so on")


def _player(p: _Parser, run: str = "a run folder or a checkpoint") -> None:
    p.option("run", f"{run}; by default, the newest run", nargs="?", metavar="RUN")
    p.repeated("--set", "KEY=VALUE", "change a rule (game.gap=5), a sense, or the engine")
    p.set_defaults(pilot=None, game=None, max_steps=None, against=None, cell=None)


def _pilot(p: _Parser) -> None:
    p.option("--pilot", "in place of a RUN: tracker, eased or planner; for trex, timer")
    p.option("--game", "for --pilot: flappy (default), flappy_pixel, flappy_trees or trex")


def _against(p: _Parser, default: str) -> None:
    p.option(
        "--against", f"for two players: a RUN or `random`; by default, {default}", metavar="RUN"
    )


def _cell(p: _Parser) -> None:
    def numbers(text: str) -> list[float]:
        return [float(part) for part in text.strip("[]").split(",")]

    p.option("--cell", "the archive's elite with these measures", type=numbers, metavar="X,Y")


def _courses(p: _Parser) -> None:
    p.option("--seed", "the first test course: 0", type=_between(0, 2**60))
    p.option("--max-steps", "a game's step limit; by default, the run's", type=_between(1, 10**9))


def _evaluate(p: _Parser) -> None:
    for more in (_player, _pilot, _cell, _courses):
        more(p)
    _against(p, "the run's own opponent, or else random")
    p.option("--episodes", "how many games; by default, the run's", type=_between(1, 10**6))
    p.flag("--json", "print one JSON object and nothing else")
    p.flag("--forensics", "like --json, with the forensics added")
    p.option("--decisions", "also write its decisions to this CSV, for imitation")


def _replay(p: _Parser) -> None:
    _player(p, "a run folder, checkpoint or recording")
    _pilot(p)
    _against(p, "the run's own opponent, or else itself")
    _courses(p)
    p.option("--games", "how many games in a row: 1", type=_between(1, 10**6))
    p.option("--last", "show only this many final steps, and list them", type=_between(1, 10_000))
    p.option("--record", "write the game to this .json file, and exit")
    p.option("--gif", "draw the game in this .gif, and exit")
    p.option("--seconds", "the GIF's length before its end: 20", type=_between(0.1, 600))
    p.option("--speed", "times the game's own pace", type=_between(0.05, 1000), default=1)
    _generation(p)
    _cell(p)
    p.flag("--milestones", "for --gif: early, middle and late champions side by side")
    p.flag("--flock", "show the whole population")
    p.flag("--window", "watch in a window, beside the network")


def _play(p: _Parser) -> None:
    p.option("game", "flappy, flappy_pixel, flappy_trees, snake, trex or volley", metavar="GAME")
    _against(p, "random")
    p.repeated("--set", "KEY=VALUE", "change a rule (game.gap=5)")
    p.option("--pilot", "who takes over at Tab: a RUN, or a pilot such as planner")
    p.flag("--ghost", "the pilot also plays beside you")
    p.option("--record", "append your decisions to this CSV, for imitation")
    p.option("--seed", "the first course; by default, a random one", type=_between(0, 2**60))
    p.option("--speed", "times the game's own pace", type=_between(0.05, 1000), default=1)


def _compare(p: _Parser) -> None:
    p.option("runs", "runs, or folders of runs; by default, outputs/", nargs="*", metavar="RUN")
    p.repeated("--pilot", "NAME", "add a pilot to the tables")
    p.flag("--group", "join the runs that differ only in their seed")
    p.option("--episodes", "how many games each: 1000", type=_between(2, 10**6), default=1000)
    _courses(p)
    p.option("--plot", "draw the learning curves in this .png, .svg or .pdf file")
    p.option("--x", "the plot's x axis: generations", choices=["generations", "steps", "seconds"])
    curves = ["champion", "mean", "coverage", "qd_score"]
    p.option("--y", "its y axis: the champion's score", choices=curves)
    p.option("--title", "the plot's title")
    relabelling = {"nargs": 2, "action": "append", "default": [], "metavar": ("NAME", "TEXT")}
    p.option("--label", "rename a run or a group, by its name or its folder", **relabelling)
    p.option("--csv", "save the tables in this .csv file")
    p.flag("--json", "print one JSON object and nothing else")


def _report(p: _Parser) -> None:
    p.option("runs", "runs, or folders of runs; by default, the newest", nargs="*", metavar="RUN")
    p.option("--output", "a .html file", required=True)
    p.option("--episodes", "test courses; by default, the run's", type=_between(2, 10**6))


def _prove(p: _Parser) -> None:
    _player(p)
    p.option("--max-states", "the budget; by default, the run's", type=_between(1, 10**12))
    p.option("--record", "where a killing course goes; by default, beside RUN")
    p.flag("--json", "print one JSON object and nothing else")


def _draw(p: _Parser) -> None:
    p.option("run", "a run folder or a checkpoint; by default, the newest run", nargs="?")
    p.option("--output", "a .png, .svg or .pdf file", required=True)
    _generation(p)
    _cell(p)
    p.flag("--network", "draw the champion, though the run has an archive")


def _generation(p: _Parser) -> None:
    p.option("--generation", "the champion as it was then", type=_between(1, 10**9), metavar="N")


def _export(p: _Parser) -> None:
    p.option("run", "a run folder or a checkpoint; by default, the newest run", nargs="?")
    p.option("--to", "the format", choices=["onnx", "neurosnake"], required=True)
    p.option("--output", "a .onnx file; for neurosnake, a folder", required=True)
