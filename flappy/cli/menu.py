"""`flappy` alone, in a terminal: a menu that builds a command, shows it, and runs it."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from flappy.cli.shell import command
from flappy.config.compose import compose
from flappy.config.yaml_files import PYTHON_GAMES, options
from flappy.errors import DONE
from flappy.runs.listing import OUTPUTS, newest_first
from flappy.system import interrupts
from flappy.system.text import harmless, number, say

_LISTED = 8
_ARCADE = ("flappy", "snake", "trex")


def menu() -> int:
    choices: dict[str, Callable[[], list[str]]] = {
        "train a dense network": lambda: _train("dense"),
        "train a conv network": lambda: _train("conv"),
        "watch a run": _watch,
        "compare the runs": lambda: ["compare"],
        "play": lambda: ["play", _choose("Game", _games())],
    }
    with interrupts.raising(), suppress(EOFError):
        while True:
            runs = newest_first()
            say(f"Past runs ({len(runs)}), newest first:" if runs else "No runs in outputs/ yet.")
            for run in runs[: max(1, min(_LISTED, shutil.get_terminal_size().lines - 12))]:
                say(f"  {_describe(run)}")
            say()
            if (choice := _choose("What next", [*choices, "quit"])) == "quit":
                return DONE
            if arguments := choices[choice]():
                say(f"$ {command('flappy', *arguments)}")
                with interrupts.ignored():  # Ctrl-C ends the command, and not the menu
                    subprocess.run([sys.executable, "-m", "flappy", *arguments], check=False)
                input("\nEnter goes back to the menu. ")
            say()
    say()
    return DONE


def _games() -> list[str]:
    """Those that need no other setting, with the arcade games first."""
    return sorted(
        options("game").keys() - PYTHON_GAMES, key=lambda n: (not n.startswith(_ARCADE), n)
    )


def _train(model: str) -> list[str]:
    """Ask for a training job."""
    game = _choose("Game", _games())
    defaults = compose({"game": game, "model": model}).data
    questions = [
        ("name", "Name", _name),
        ("population_size", "Population", _whole(2, 10_000_000)),
        ("generations", "Generations", _whole(1, 1_000_000_000)),
        ("target_score", "Target score (auto: the game's goal; null: none)", _target),
        ("test_episodes", "Test episodes", _whole(1, 1_000_000)),
    ]
    arguments = ["train", f"game={game}", f"model={model}"]
    for key, question, check in questions:
        default = str(defaults[key] or f"{game}-{model}")
        if (answer := _ask(question, default, check)) != default:
            arguments.append(f"{key}={answer}")
    return arguments


def _watch() -> list[str]:
    if not (runs := newest_first()):
        say("Train one first.")
        return []
    names = [_describe(run) for run in runs]
    run = runs[names.index(_choose("Run", names))]
    flock = _choose("Show", ["the champion", "the flock"]) == "the flock"
    return ["replay", str(run), "--flock"] if flock else ["replay", str(run)]


def _ask(question: str, default: str, check: Callable[[str], str]) -> str:
    """Ask until `check` returns the tidied answer. Its ValueError says what it would take."""
    while True:
        try:
            return check(input(f"{question} [{default}]: ").strip() or default)
        except ValueError as expected:
            say(f"Please give {expected}.")


def _choose(question: str, options: Sequence[str]) -> str:
    for index, option in enumerate(options, 1):
        say(f"  {index}. {option}")

    def check(answer: str) -> str:
        numbered = {str(index): option for index, option in enumerate(options, 1)}
        begun = [option for option in options if option.startswith(answer.lower())]
        if answer in numbered or answer.lower() in options or len(begun) == 1:
            return numbered.get(answer) or min(begun, key=len)
        raise ValueError(f"a number from 1 to {len(options)}")

    return _ask(question, "1", check)


def _whole(low: int, high: int) -> Callable[[str], str]:
    def check(answer: str) -> str:
        if not (answer.isdecimal() and len(answer) < 20 and low <= int(answer) <= high):
            raise ValueError(f"a whole number from {low} to {high}")
        return str(int(answer))

    return check


def _target(answer: str) -> str:
    if answer.lower() in ("auto", "null"):
        return answer.lower()
    with suppress(ValueError):
        if abs(float(answer)) <= 1e9:
            return str(float(answer)).removesuffix(".0")
    raise ValueError("a score, auto or null")


def _name(answer: str) -> str:
    if len(answer) > 200 or "${" in answer or harmless(answer) != answer:
        raise ValueError("plain text, of at most 200 letters")
    return answer


def _describe(run: Path) -> str:
    result = "unfinished"
    with suppress(OSError, ValueError, KeyError, TypeError):
        summary = json.loads((run / "summary.json").read_bytes())
        result = f"{summary['game']}, {summary['model']}, score {number(summary['test']['mean'])}"
    return f"{run.relative_to(OUTPUTS)}  ({result})"
