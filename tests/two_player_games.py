"""Small games of two players, as users write them."""

# Take 1 to 3 in turns; whoever takes the last wins. The perfect player leaves a multiple of 4.
NIM = """
    PILE = 14

    @dataclass(frozen=True)
    class Pile(flappy.State):
        left: torch.Tensor
        winner: torch.Tensor

    @flappy.register("nim")
    @dataclass(frozen=True)
    class Nim(flappy.Game):
        players = 2
        causes, actions, observation_shape = ("empty",), ("one", "two", "three"), (PILE,)

        def reset(self, courses, population_size):
            left = courses.draw(torch.arange(len(courses)), 0, PILE, 1)
            return Pile.start(courses, population_size, left=left, winner=0)

        def observe(self, state):
            seen = (state.left[..., None] == torch.arange(1, PILE + 1)).float()
            return torch.stack([seen, seen], 2)

        def legal(self, state):
            allowed = state.left[..., None] > torch.arange(3)
            first = state.steps[..., None] % 2 == 0
            return torch.stack([allowed & first, allowed & ~first], 2)

        def step(self, state, action):
            first = state.steps % 2 == 0
            left = state.left - 1 - torch.where(first, action[..., 0], action[..., 1])
            winner = (left == 0) * torch.where(first, 1, -1)
            return state.advanced(left=left, winner=winner, cause=left == 0)

        def outcome(self, state):
            return flappy.Outcome(state.winner, state.steps, state.cause, {})
"""
