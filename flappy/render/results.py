"""Evaluations and replays, in words and tables."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from flappy.analysis.evaluation import Evaluation
from flappy.analysis.playback import Moment, Replay
from flappy.games import WON, Game, State, wording
from flappy.games.sides import own, own_outcome, sides
from flappy.networks import Matches
from flappy.system.text import counted, number, percent

_MOST_BARS = 12
_BAR_WIDTH = 30


def headline(evaluation: Evaluation) -> str:
    game, result = evaluation.game, evaluation.summary()
    mean, low, high = (number(result[key]) for key in ("mean", "min", "max"))
    line = f"mean {wording.score_name(game)} {mean} (min {low}, max {high})"
    line += f" on {counted(result['episodes'], 'test course')}"
    if evaluation.opponent is not None:
        return f"{line} against {evaluation.opponent}; {wording.tally(result)}"
    if won := (evaluation.outcome.cause == WON).double().mean().item():
        return f"{line}; {percent(won)} {wording.fate(game, WON)}"
    return f"{line}; {percent(result['survival'])} survived" if "survival" in result else line


def forensics(evaluation: Evaluation, max_steps: int) -> Iterator[str]:
    game, result = evaluation.game, evaluation.summary()
    title = f"{wording.score_name(game).title()}:"
    yield f"{title:11}" + ", ".join(
        f"{key} {number(result[key])}" for key in ("mean", "min", "max")
    )
    if evaluation.opponent is not None:
        yield f"Matches:   {wording.tally(result)} against {evaluation.opponent}"
    if "survival" not in result:
        yield f"Steps:     mean {number(evaluation.outcome.steps.double().mean().item())}"
        return
    low, high = evaluation.survival_interval()
    yield (
        f"Survival:  {percent(result['survival'])} {wording.survival(game, max_steps)} "
        f"(95% interval {percent(low)} to {percent(high)})"
    )
    causes = (f"{_words(cause)} {count:,}" for cause, count in result["deaths"].items())
    yield f"Deaths:    {', '.join(causes)}"
    for measure, deaths, explanation in evaluation.circumstances().values():
        if deaths:
            yield ""
            yield f"Deaths by {measure.title}:"
            yield from _bars(deaths, measure.label)
            if others := sum(result["deaths"].values()) - sum(deaths.values()):
                yield f"{measure.absent:>18} {others:>7,}"
            if explanation:
                yield explanation


def _bars(counts: dict[float, int], name: Callable[[float], str]) -> Iterator[str]:
    low, high = min(counts), max(counts)
    groups = defaultdict(list)
    for index, value in enumerate(counts):
        few = len(counts) <= _MOST_BARS
        place = index if few else math.floor((value - low) / (high - low) * (_MOST_BARS - 1e-9))
        groups[place].append(value)
    totals = [sum(counts[value] for value in values) for values in groups.values()]
    for values, total in zip(groups.values(), totals, strict=True):
        label = name(values[0]) + (f" to {name(values[-1])}" if len(values) > 1 else "")
        yield f"{label:>18} {total:>7,} {'#' * math.ceil(_BAR_WIDTH * total / max(totals))}"


def ending(replay: Replay) -> str:
    game, outcome = replay.game, own_outcome(replay.game, replay.end)
    start = f"{game.name}, {replay.title}:"
    if sides(game):
        other = (
            f" against {replay.policy.opponent_name}" if isinstance(replay.policy, Matches) else ""
        )
        start = (
            f"{game.name}, {replay.title}, playing {wording.side_name(game, replay.end)}{other}:"
        )
    score = f"{wording.score_name(game)} {number(outcome.score.max().item())}"
    if len(outcome.cause) == 1:
        steps = counted(int(outcome.steps), "step")
        return f"{start} {score} after {steps}, {wording.ending(game, replay.end)}"
    if not wording.has_survival(game):
        return f"{start} best {score}"
    survivors = f"{int(outcome.survived.sum()):,} of {len(outcome.cause):,}"
    return f"{start} best {score}; {survivors} {wording.survival(game, replay.max_steps)}"


def step_table(game: Game, moments: Iterable[Moment]) -> Iterator[str]:
    """Tabulate each state, and the action taken in it."""
    for index, (state, action) in enumerate(moments):
        values = game.describe(state) if hasattr(game, "describe") else {}
        if index == 0:
            yield _row(["step", *values], "action")
        taken = "" if action is None else move_words(game, state, action)
        yield _row([str(state.time), *(f"{round(v, 2):g}" for v in values.values())], taken)


def acting(game: Game, action: int | list[float]) -> Sequence[int]:
    """Which of the game's `actions` are taken."""
    if isinstance(action, int):
        return [action]
    return game.chosen(action) if hasattr(game, "chosen") else range(len(action))


def move_words(game: Game, state: State, action: int | list[float]) -> str:
    """As `action_words`, but in a game of turns, it may be the opponent's."""
    waits = (
        sides(game) and game.masked_choices and not own(game, state, game.legal(state))[0, 0].any()
    )
    return "waits" if waits else action_words(game, action)


def is_a_choice(game: Game, action: str) -> bool:
    """Whether this part of a continuous action is taken or not, as "a0=2" and "jump if > 0" are."""
    return hasattr(game, "chosen") and ("=" in action or action.endswith(" if > 0"))


def action_words(game: Game, action: int | list[float]) -> str:
    if isinstance(action, int):
        return game.actions[action]
    words = []
    for place in acting(game, action):
        name, value = game.actions[place], action[place]
        words.append(
            name.removesuffix(" if > 0") if is_a_choice(game, name) else f"{name} {value:+.2f}"
        )
    return ", ".join(words) or "none"


def _row(cells: Sequence[str], action: str) -> str:
    return ("".join(f"{cell:>11}" for cell in cells) + f"  {action}").rstrip()


def _words(name: str) -> str:
    return name.replace("_", " ")
