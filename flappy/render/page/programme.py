"""Which clips a run gets on the page, and how they share its bytes."""

import json
import math
from dataclasses import replace
from typing import Any, NamedTuple

from flappy.analysis.evaluation import Progress
from flappy.analysis.playback import Replay
from flappy.engines import PythonGame
from flappy.engines.function_game import FunctionGame
from flappy.errors import Unsupported, notify
from flappy.games import Courses
from flappy.games.interfaces import Drawable
from flappy.networks import Population
from flappy.render.page import clips

_LARGEST_FLOCK = 100
_FRAME_SECONDS = 0.04  # for a clip that need not show each step


class Kind(NamedTuple):
    share: float  # of the run's bytes
    frames: int  # at most; past that, it is shortened
    photos: int  # the same, for a game that draws itself
    is_an_extra: bool = False  # it may skip steps, and is left out if there is no room


FIRST_COURSE, OTHER_COURSE = Kind(8, 20_000, 1600), Kind(1.5, 1000, 250)
EARLIER_CHAMPION, FLOCK = Kind(0.5, 250, 80, True), Kind(2, 250, 80, True)
ELITE = Kind(0.3, 250, 40, True)


class Item(NamedTuple):
    kind: Kind
    player: Population
    seed: int  # of its test course
    facts: dict[str, Any]  # such as its label, which go with its clip


def record(items: list[Item], like: Replay, size: float, progress: Progress) -> list[dict]:
    """Their clips, of about `size` bytes in all. The first is made last, with what is left."""
    game, made, told = like.game, list[dict](), False
    for left in reversed(range(len(items))):
        progress(f"recording game {len(items) - left} of {len(items)}")
        kind, player, seed, facts = items[left]
        share = size * kind.share / sum(item.kind.share for item in items[: left + 1])
        draws_itself = isinstance(game, PythonGame)
        player = player[: math.prod(clips.BOARDS) if draws_itself else _LARGEST_FLOCK]
        every = max(1, round(_FRAME_SECONDS / game.step_seconds)) if kind.is_an_extra else 1
        limit = clips.Limit(kind.photos if draws_itself else kind.frames, share, every)
        replay = replace(like, policy=player, course=Courses.test(1, seed))
        try:
            clip = _clip(replay, limit, isinstance(game, Drawable))
        except Unsupported as reason:
            clip = _clip(replay, limit, pictured=False)
            if not told:
                notify(f"the page lacks pictures, since {reason}")
            told = True
        cost = len(json.dumps(clip, separators=(",", ":")))
        if clip and not (kind.is_an_extra and cost > 2 * share):
            made.append(facts | clip)
            size -= cost
    return made[::-1]


def _clip(replay: Replay, limit: clips.Limit, pictured: bool) -> dict[str, Any] | None:
    assert isinstance(replay.policy, Population)
    if len(replay.policy) > 1 and not pictured:  # a flock has nothing else to show
        return None
    if isinstance(replay.game, FunctionGame):
        return clips.still(replay.game, replay.policy)
    return clips.clip(replay, limit, pictured)
