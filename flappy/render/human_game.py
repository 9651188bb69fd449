"""One game that a person plays, a step at a time, with a pilot standing by."""

from collections.abc import Collection

import torch
from torch import Tensor

from flappy.games import ALIVE, Courses, Game, State
from flappy.games.actions import action_dtype, action_shape, decide, from_shares
from flappy.games.interfaces import Piloted, Steerable, offered
from flappy.games.senses import sensed
from flappy.games.sides import by_owner, own, plays_second, sides
from flappy.interop.decisions import Decisions
from flappy.interop.recorder import DecisionRecorder
from flappy.networks import Opponent, Pilot, Players, Population, expressed


class HumanGame:
    """Individual 0 is the person. Individual 1, if there is a ghost, is the pilot on its own."""

    def __init__(
        self,
        game: Game,
        course: Courses,
        pilot: Population | Pilot | None,
        ghost: bool = False,
        noted: Game | None = None,
        opponent: Opponent | None = None,
    ) -> None:
        """Start the game. Decisions are written down as the game `noted` observes them."""
        self.game, self._pilot, self._noted = game, pilot, noted
        self.state = game.reset(course, 1 + ghost)
        networks = pilot if isinstance(pilot, Population) else None
        if opponent:  # with no pilot, it fills both seats, and the person overrules it in one
            networks = networks or Population(opponent.network, opponent.genome[None])
            networks = networks.against(opponent)
        self._played = networks and expressed(networks[torch.zeros(1 + ghost, dtype=torch.long)])
        if self._played:
            self._networks = Players(self._played, 1)
        if noted:
            self._recorder, self._noted_state = DecisionRecorder(noted), noted.reset(course, 1)

    @property
    def over(self) -> bool:
        out_of_time = bool(sides(self.game)) and self.state.time >= self.game.default_max_steps
        return out_of_time or bool(self.state.cause[0, 0] != ALIVE)

    @property
    def is_persons_turn(self) -> bool:
        """Whether the person has a choice of moves, and the opponent none. The game then waits."""
        if not (sides(self.game) and self.game.masked_choices):
            return False
        mine, other = by_owner(self.state, self.game.legal(self.state))
        return bool(mine[0, 0].sum() > 1 and not other[0, 0].any())

    def step(self, tapped: str | None, held: Collection[str], piloted: bool) -> None:
        game, state = self.game, self.state
        legal = own(game, state, game.legal(state))[0, 0] if game.masked_choices else None
        if self.is_persons_turn and not piloted:
            assert legal is not None
            if not isinstance(game, Steerable) and tapped not in self._keys:
                return
            if (move := self._steer(tapped, ())) is None or not legal[move]:
                return
        if self._played:  # they look on at every step, as they may remember
            seen = sensed(self._played.network, state, game.observe(state))
            self._choices = decide(game, state, self._networks(seen))
        move = self._advice(0) if piloted else self._steer(tapped, held)
        if legal is not None and (move is None or not legal[move]):
            move = legal.byte().argmax()
        actions = [move, *map(self._advice, range(1, len(state.cause)))]
        dtype = action_dtype(game)
        action = torch.stack([torch.as_tensor(each).to(dtype) for each in actions])[:, None]
        if sides(game):
            both = torch.stack([action, by_owner(state, self._choices)[1]], 2)
            action = torch.stack(by_owner(state, both), 2)
        self.state = game.step(state, action)
        if self._noted:
            if not piloted:
                self._recorder.add(self._noted_state, action[:1])
            self._noted_state = self._noted.step(self._noted_state, action[:1])

    def decisions(self) -> Decisions:
        """The person's decisions, without the pilot's."""
        return self._recorder.decisions(self._noted_state)

    def individual(self, index: int) -> State:
        return self.state.select(torch.tensor([[index]]))

    @property
    def _keys(self) -> dict[str, int]:
        return {"space": 1} | {str(action + 1): action for action in range(len(self.game.actions))}

    def _steer(self, tapped: str | None, held: Collection[str]) -> int | Tensor | None:
        if isinstance(self.game, Steerable):
            side = [int(plays_second(self.state)[0, 0])] if sides(self.game) else []
            return self.game.steer(self.state, tapped, held, *side)
        if self.game.action_bounds:  # the arrows move every action from its middle to an end
            lean = ("right" in {tapped, *held}) - ("left" in {tapped, *held})
            return from_shares(self.game, torch.tensor((1 + lean) / 2))
        return next((self._keys[key] for key in (tapped, *held) if key in self._keys), 0)

    def _advice(self, index: int) -> int | Tensor:
        game, state, pilot = self.game, self.individual(index), self._pilot
        if pilot is None or state.cause != ALIVE:
            actions = torch.zeros(1, 1, *action_shape(game))
        elif isinstance(pilot, Pilot):
            actions = offered(game, Piloted).advise(pilot.name, state)
        else:
            actions = self._choices[index, None]
        return own(game, state, actions.to(action_dtype(game)))[0, 0]
