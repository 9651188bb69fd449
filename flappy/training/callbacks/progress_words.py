"""How far a run has got, in words, for the command line and for Python."""

from datetime import timedelta

from flappy.runs.report import Report, Totals
from flappy.system.text import counted, decimals_for, number
from flappy.training.loop import Trainer

_MEASURES_SHOWN = 3
_ENDINGS = {
    "solved": "Solved",
    "proved": "Proved immortal",
    "generations": "Reached the generation limit",
    "time": "Reached the time limit",
    "steps": "Reached the limit on live steps",
}


def ending(trainer: Trainer) -> str:
    """Why it has stopped. At a time limit, also how far the champion's validation got."""
    totals, reason, champion = trainer.totals, trainer.stop_reason(), trainer.champion
    assert reason and champion
    played = counted(totals.generations, "generation")
    line, record = f"{_ENDINGS[reason]} after {played}, {totals.seconds:.1f} s.", champion.record
    if reason != "time" or trainer.config.data:
        return line
    if not record.courses:
        return f"{line} The champion has finished no validation course."
    courses = counted(record.courses, "validation course")
    return f"{line} The champion's score of {number(record.score)} rests on {courses}."


def share_done(report: Report) -> float:
    """Of whichever budget is nearest its end."""

    config, totals = report.snapshot.config, report.snapshot.totals
    used = (totals.generations, totals.live_steps, totals.seconds)
    budgets = (config.generations, config.max_live_steps, config.max_seconds)
    return min(1, max(so_far / limit for so_far, limit in zip(used, budgets, strict=True) if limit))


def pace(report: Report, before: Totals) -> str:
    config, totals = report.snapshot.config, report.snapshot.totals
    each = (totals.seconds - before.seconds) / (totals.generations - before.generations)
    left = each * (config.generations - totals.generations)
    if config.max_seconds:
        left = min(left, max(0, config.max_seconds - totals.seconds))
    if config.max_live_steps and (steps := totals.live_steps - before.live_steps):
        rest = max(0, config.max_live_steps - totals.live_steps)
        left = min(left, rest * (totals.seconds - before.seconds) / steps)
    clock = timedelta(seconds=round(min(left, 1e12)))
    speed = f"{report.steps_per_second / 1e6:.3g}M steps/s" if report.steps_per_second else ""
    return join(speed, f"up to {clock} left")


def join(*parts: str) -> str:
    return "  ".join(filter(None, parts))


def count(report: Report) -> str:
    config, steps = report.snapshot.config, report.snapshot.totals.live_steps
    if config.max_live_steps:
        return f"generation {report.generation}, step {steps:,}/{config.max_live_steps:,}"
    return f"generation {report.generation}/{config.generations}"


def scores(report: Report) -> str:
    s = report.statistics
    scores = {"best": s.best, "mean": s.mean, "worst": s.worst, "champion": s.champion_score}
    decimals = 1 if s.champion_courses else 4  # with no courses, scores are shares of decisions
    decimals = max(decimals, decimals_for(max(map(abs, scores.values()))))
    shown = [f"{name} {score:z.{decimals}f}" for name, score in scores.items()]
    measures = list(report.measures.items())[:_MEASURES_SHOWN]
    return join(*shown, *(f"{name} {_rounded(value)}" for name, value in measures))


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
