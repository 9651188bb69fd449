"""One game that a person plays, a step at a time, with a pilot standing by."""

from collections.abc import Collection

import torch
from torch import Tensor

from flappy.games import ALIVE, Courses, Game, State
from flappy.games.actions import action_dtype, action_shape, from_shares, legal_act
from flappy.games.interfaces import Piloted, Steerable, offered
from flappy.games.senses import sensed
from flappy.interop.decisions import Decisions
from flappy.interop.recorder import DecisionRecorder
from flappy.networks import Pilot, Players, Population


class HumanGame:
    """Individual 0 is the person. Individual 1, if there is a ghost, is the pilot on its own."""

    def __init__(
        self,
        game: Game,
        course: Courses,
        pilot: Population | Pilot | None,
        ghost: bool = False,
        noted: Game | None = None,
    ) -> None:
        """Start the game. Decisions are written down as the game `noted` observes them."""
        self.game, self._pilot, self._noted = game, pilot, noted
        self.state = game.reset(course, 1 + ghost)
        if isinstance(pilot, Population):
            self._networks = Players(pilot[torch.zeros(1 + ghost, dtype=torch.long)], 1)
        if noted:
            self._recorder, self._noted_state = DecisionRecorder(noted), noted.reset(course, 1)

    @property
    def over(self) -> bool:
        return bool(self.state.cause[0, 0] != ALIVE)

    def step(self, tapped: str | None, held: Collection[str], piloted: bool) -> None:
        if isinstance(self._pilot, Population):  # it looks on at every step, as it may remember
            seen = sensed(self._pilot.network, self.state, self.game.observe(self.state))
            self._choices = legal_act(self.game, self.state, self._networks(seen))
        own = self._advice(0) if piloted else self._steer(tapped, held)
        if self.game.masked_choices and not (legal := self.game.legal(self.state)[0, 0])[own]:
            own = legal.byte().argmax()
        actions = [own, *map(self._advice, range(1, len(self.state.cause)))]
        dtype = action_dtype(self.game)
        action = torch.stack([torch.as_tensor(each).to(dtype) for each in actions])[:, None]
        self.state = self.game.step(self.state, action)
        if self._noted:
            if not piloted:
                self._recorder.add(self._noted_state, action[:1])
            self._noted_state = self._noted.step(self._noted_state, action[:1])

    def decisions(self) -> Decisions:
        """The person's decisions, without the pilot's."""
        return self._recorder.decisions(self._noted_state)

    def individual(self, index: int) -> State:
        return self.state.select(torch.tensor([[index]]))

    def _steer(self, tapped: str | None, held: Collection[str]) -> int | Tensor:
        if isinstance(self.game, Steerable):
            return self.game.steer(self.state, tapped, held)
        if self.game.action_bounds:  # the arrows move every action from its middle to an end
            lean = ("right" in {tapped, *held}) - ("left" in {tapped, *held})
            return from_shares(self.game, torch.tensor((1 + lean) / 2))
        keys = {"space": 1} | {str(action + 1): action for action in range(len(self.game.actions))}
        return next((keys[key] for key in (tapped, *held) if key in keys), 0)

    def _advice(self, index: int) -> int | Tensor:
        state, pilot = self.individual(index), self._pilot
        if pilot is None or state.cause != ALIVE:
            return torch.zeros(action_shape(self.game))
        if isinstance(pilot, Pilot):
            return offered(self.game, Piloted).advise(pilot.name, state)[0, 0]
        return self._choices[index, 0]
