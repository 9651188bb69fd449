"""A replay as a *clip*: its frames, with the network's activity at each, packed for player.js.

A clip is gzipped lines of JSON. Each line has some frames, and the shapes that they are the first
to use. A frame is [step, caption, score, action, shapes' numbers, units, maps], where the action
is its words and its places among the game's actions.
"""

import base64
import functools
import itertools
import json
import math
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from flappy.analysis.playback import Moment, Replay, read_each
from flappy.games import Game, wording
from flappy.games.sides import own_outcome
from flappy.networks import Matches, Players, Population
from flappy.render import results
from flappy.render.diagram import Diagram, seen_by
from flappy.render.layout import FlockLayout, Scoreboard
from flappy.render.page.shape_table import ShapeTable

BOARDS = (3, 2)  # across and down, for a flock that shares no field
_LONGEST_LINE = 250  # frames
_LAST_FRAMES, _HEAD_SHARE = 100, 0.8  # of a shortened game: its ending, and the part before the cut
_MOST_INFLATION = 15  # a browser holds the unpacked text, so that counts too
_SHADES = 15  # of a map, to either side of zero


class Limit(NamedTuple):
    frames: int
    size: float  # bytes, as they are in the page
    every: int = 1  # steps from one frame to the next


def clip(replay: Replay, limit: Limit, pictured: bool) -> dict[str, Any]:
    """Record a game. Past the limit it is *shortened*: it cuts to its last steps."""
    reel, game = _Reel(replay, pictured), replay.game
    moments = replay.moments(1 if reel.remembers else limit.every)
    reel.record(itertools.islice(moments, limit.frames + 1), _HEAD_SHARE * limit.size)
    end, cut_at, head, note = replay.end, reel.step, reel.frames, ""
    if cut_at < end.time:
        last = min(_LAST_FRAMES, round(head * (1 / _HEAD_SHARE - 1)), end.time - cut_at - 1)
        reel.knows_the_network = not reel.remembers or cut_at + last + 1 == end.time
        reel.record(replay.ending(last), 1.2 * limit.size)
    if reel.step < end.time:  # its last frames were far heavier than its first
        reel.record(replay.ending(0), math.inf)
    if skipped := end.time - cut_at - (reel.frames - head):
        note = f"Shortened: after step {cut_at:,}, it skips {skipped:,} of {end.time:,} steps."
    if not reel.knows_the_network:
        note += " The network's memory isn't known after that, so only its weights are shown."
    if not pictured:
        note = f"This game has no picture, so here is the network alone. {note}".strip()
    if isinstance(matches := replay.policy, Matches) and len(matches) == 1:
        side = wording.side_name(game, end)
        note = f"This network plays {side}, against {matches.opponent_name}. {note}".strip()
    fate = wording.ending(game, end) if len(replay.policy) == 1 else "the end"
    network = reel.diagram and _plain(reel.diagram, game, reel.player)
    return {"note": note, "fate": fate, "network": network, "frames": reel.packed()}


def still(game: Game, player: Population) -> dict[str, Any]:
    """A network with no game to play."""
    note = "A Function plays its own game, which `flappy replay` runs. These are the weights."
    return {"note": note, "network": _plain(Diagram(game, player), game, player), "frames": None}


class _Reel:
    def __init__(self, replay: Replay, pictured: bool) -> None:
        assert isinstance(replay.policy, Population)
        self._game, self.player = replay.game, replay.policy
        self._layout = FlockLayout(replay.game, *BOARDS) if pictured else None
        self._board, self._shapes = Scoreboard(replay.game), ShapeTable()
        self.diagram = Diagram(replay.game, self.player) if len(self.player) == 1 else None
        self._running = Players(self.player[:1], 1)  # for its memory
        self.remembers = bool(self.diagram and self._running.memory.numel())
        self.knows_the_network = True
        self._packer, self._parts = zlib.compressobj(wbits=31), list[bytes]()
        self.frames, self.step, self._size = 0, -1, 0.0

    def record(self, moments: Iterator[Moment], most_size: float) -> None:
        """Add frames, at least one, until the clip has about this many bytes."""
        count = 1
        while line := list(itertools.islice(moments, count)):
            frames = list(map(self._frame, line, self._best_scores(line)))
            if self.diagram and self.knows_the_network:
                self._add_activity(self.diagram, line, frames)
            content = {"shapes": self._shapes.take_new(), "frames": frames}
            text = (json.dumps(content, separators=(",", ":"), allow_nan=False) + "\n").encode()
            self._parts.append(self._packer.compress(text) + self._packer.flush(zlib.Z_SYNC_FLUSH))
            size = max(len(self._parts[-1]) * 4 / 3, len(text) / _MOST_INFLATION)
            self.frames, self.step = self.frames + len(line), line[-1].state.time
            self._size += size
            room = (most_size - self._size) * len(line) / size  # in frames like these
            count = math.ceil(max(0, min(room, 4 * len(line), _LONGEST_LINE)))

    def packed(self) -> str:
        return base64.b64encode(b"".join([*self._parts, self._packer.flush()])).decode()

    def _best_scores(self, line: list[Moment]) -> list[float]:
        scores = read_each(
            lambda state: own_outcome(self._game, state).score, [m.state for m in line]
        )
        return scores.flatten(1).amax(1).tolist()

    def _frame(self, moment: Moment, score: float) -> list:
        state, action = moment
        shapes = self._layout and self._shapes.frame(self._layout.scene(state))
        taken = None
        if action is not None:
            taken = (
                results.move_words(self._game, state, action),
                [*results.acting(self._game, action)],
            )
        caption, known = self._board.caption(state, score), math.isfinite(score)
        return [state.time, caption, score if known else None, taken, shapes, None, None]

    @torch.no_grad()
    def _add_activity(self, diagram: Diagram, line: list[Moment], frames: list[list]) -> None:
        """The final state has none, since no one decides there."""
        if not (line := [moment for moment in line if moment.action is not None]):
            return
        observe = functools.partial(seen_by, self.player.network, self._game)
        seen = read_each(observe, [moment.state for moment in line])[:, 0, 0]
        memory = self._running.memory[0].repeat(len(line), 1)
        for step, observation in enumerate(seen if self.remembers else ()):
            memory[step] = self._running.memory[0, 0]
            self._running(observation[None, None])
        actions = [moment.action if isinstance(moment.action, int) else 0 for moment in line]
        units, maps = diagram.activity(seen, memory, torch.tensor(actions))
        shades = [np.nan_to_num(layer * _SHADES).round().astype(np.int8) for layer in maps]
        for step, values in enumerate(_rounded(units)):
            pictures = [base64.b64encode(layer[step].tobytes()).decode() for layer in shades]
            frames[step][-2:] = values, pictures


def _plain(diagram: Diagram, game: Game, player: Population) -> dict[str, Any]:
    """For network.js."""
    links = (diagram.source.tolist(), diagram.target.tolist(), _rounded(diagram.weight))
    return {
        "title": f"{player.network.architecture(player.genomes[0])}: {diagram.title}",
        "places": _rounded(diagram.places),
        "links": list(zip(*links, diagram.recurrent.tolist(), strict=True)),
        "inputs": diagram.inputs,
        "outputs": diagram.actions,
        "actions": game.actions,
        "continuous": bool(game.action_bounds)
        and not any(results.is_a_choice(game, name) for name in game.actions),
        "shared": player.network.shared,
        "maps": list(zip(diagram.map_places, diagram.map_shapes, strict=True)),
        "shades": _SHADES,
    }


def _rounded(values: np.ndarray) -> list:
    return np.nan_to_num(values).astype(float).round(3).tolist()
