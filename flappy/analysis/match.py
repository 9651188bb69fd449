"""One game that a person plays, a step at a time, with a pilot standing by."""

from collections.abc import Collection

import torch

from flappy.analysis.transcripts import Transcript
from flappy.decisions import Decisions
from flappy.games.base import Game
from flappy.games.courses import Courses
from flappy.games.state import ALIVE, State
from flappy.policies import Pilot, Population


class Match:
    """Individual 0 is the person. Individual 1, if there is a ghost, is the pilot on its own."""

    def __init__(
        self,
        game: Game,
        course: Courses,
        pilot: Population | Pilot | None,
        ghost: bool = False,
        noted: Game | None = None,
    ) -> None:
        """`noted` is the same game with the observation that its decisions are written in."""
        self.game, self._pilot, self._noted = game, pilot, noted
        self.state = game.reset(course, 1 + ghost)
        if noted:
            self._transcript, self._noted_state = Transcript(noted), noted.reset(course, 1)

    @property
    def over(self) -> bool:
        return bool(self.state.cause[0, 0] != ALIVE)

    def step(self, tapped: str | None, held: Collection[str], piloted: bool) -> None:
        own = self._advice(0) if piloted else self.game.steer(self.state, tapped, held)
        action = torch.tensor([own, *map(self._advice, range(1, len(self.state.cause)))])[:, None]
        self.state = self.game.step(self.state, action)
        if self._noted:
            if not piloted:
                self._transcript.add(self._noted_state, action[:1])
            self._noted_state = self._noted.step(self._noted_state, action[:1])

    def decisions(self) -> Decisions:
        """The person's, not the pilot's."""
        return self._transcript.decisions(self._noted_state)

    def individual(self, index: int) -> State:
        return self.state.select(torch.tensor([[index]]))

    def _advice(self, index: int) -> int:
        state, pilot = self.individual(index), self._pilot
        if pilot is None or state.cause != ALIVE:
            return 0
        if isinstance(pilot, Pilot):
            return self.game.advise(pilot.name, state)
        logits = pilot.network.batched(pilot.genomes)(self.game.observe(state))
        return int(self.game.act(state, logits))
