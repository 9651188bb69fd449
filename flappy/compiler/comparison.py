"""Holding a kernel to the tensor game, on real play.

Floats differ in their last bits, and a game may grow that difference without bound. So each step
is compared by itself, with both starting from the state that the kernel reached.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from flappy.checks.errors import Unsupported
from flappy.checks.lines import defined_at, naming_bad_indices
from flappy.compiler.episodes import Episodes
from flappy.games import ALIVE, Courses, Game, State
from flappy.games.actions import action_dtype, decide, from_shares
from flappy.games.senses import sensed
from flappy.models import Actions, Players, Policy, Population

Start = Callable[[Policy, Courses], Episodes]

_PLAYERS, _COURSES = 16, 4
_ENDINGS = 8  # how many different last steps are among those compared
_SOME_STEPS = {int(1.35**n) - 1 for n in range(50)}  # the first few, and then ever fewer
_TOLERANCE = 1e-4
_MEMORY_TOLERANCE = 0.02  # of values within ±1, whose sums may have had large terms
_NUDGE, _NUDGES = 2e-6, 16  # for a last bit that has crossed a threshold
_INSTEAD = "let it depend on the state alone, and not on ties or a float's last bit"
_CPU = torch.device("cpu")


def compare_random_players(start: Start, policy: Policy, game: Game, max_steps: int) -> int:
    """Compare players of the policy's kind, and give the length of the longest game."""
    generator, spread = torch.Generator().manual_seed(0), torch.logspace(-1.5, 0, _PLAYERS)[:, None]
    if isinstance(policy, Population):
        genomes = 3 * spread * torch.randn(_PLAYERS, policy.network.size, generator=generator)
        genomes[0] = policy.genomes[0].detach().cpu()
        policy = Population(policy.network, policy.network.blinded(genomes))
    elif game.action_bounds:
        shares = torch.rand(_PLAYERS, max_steps, game.logits, generator=generator)
        policy = Actions(from_shares(game, shares))
    else:
        actions = torch.randint(len(game.actions), (_PLAYERS, max_steps), generator=generator)
        policy = Actions(actions * (torch.rand(actions.shape, generator=generator) < spread))
    episodes = start(policy, courses := Courses.validation(_COURSES, 0))
    episodes.advance(0, max_steps)
    ends = episodes.fields["steps"].clamp(min=1).unique().tolist()
    some = torch.linspace(0, len(ends) - 1, _ENDINGS).long().tolist()
    compare(start(policy, courses), policy, [ends[i] for i in some])
    return ends[-1]


@naming_bad_indices()
def compare(episodes: Episodes, policy: Policy, ends: list[int]) -> None:
    """Compare the last step of games this long, and some before. Unsupported if one differs."""
    reached = 0
    for time in sorted({t for t in _SOME_STEPS if t < max(ends)} | {end - 1 for end in ends}):
        episodes.advance(reached, time)
        before, remembered = episodes.unchecked_state(time).to(_CPU), episodes.memory.cpu().clone()
        actions, reached = episodes.advance(time, time + 1, record=True), time + 1
        after = episodes.unchecked_state(reached).to(_CPU)
        # Real play reports the game's own mistakes, if it comes to them.
        playing = (before.cause == ALIVE) & ~episodes.faulty().cpu()
        if not len(living := playing.flatten().nonzero()):
            return
        state = before.select(living)
        action = actions.flatten(0, 2)[living].to(action_dtype(episodes.game))
        if isinstance(policy, Population):
            genomes = policy.genomes.detach().cpu()[living[:, 0] // before.cause.shape[1]]
            players = Players(Population(policy.network, genomes), 1)
            players.memory.copy_(remembered.flatten(0, 1)[living])
            seen = sensed(policy.network, state, episodes.game.observe(state))
            _compare_choice(episodes.game, state, players(seen), action)
            _compare_memory(players.memory, episodes.memory.cpu().flatten(0, 1)[living], reached)
        _compare_step(episodes.game, state, action, after.select(living))


def _compare_choice(game: Game, state: State, logits: Tensor, action: Tensor) -> None:
    """`act` must give the kernel's action, if one logit is allowed a little rounding."""
    rounding = _TOLERANCE * (10 + logits.abs().amax(-1, keepdim=True))

    def gives_it(logits: Tensor) -> Tensor:
        wanted = decide(game, state, logits)
        if game.action_bounds:
            return ((wanted - action).abs() <= rounding + _TOLERANCE * action.abs()).all(-1)
        return wanted == action

    agrees = gives_it(logits) | ~logits.isfinite().all(-1)
    for direction in () if agrees.all() else torch.eye(logits.shape[-1]):
        for sign in (1, -1):
            agrees |= gives_it(logits + sign * rounding * direction)
    if not agrees.all():
        does = f"leads to other actions when it is compiled, at step {state.time + 1:,}"
        raise Unsupported(f"{defined_at(game.observe)} {does}; {_INSTEAD}")


def _compare_memory(wanted: Tensor, found: Tensor, step: int) -> None:
    if not torch.allclose(wanted, found, 0, _MEMORY_TOLERANCE, equal_nan=True):
        raise Unsupported(f"the network remembers otherwise when it is compiled, at step {step:,}")


def _compare_step(game: Game, state: State, action: Tensor, found: State) -> None:
    """`step` must give the kernel's state, if the floats before it may be rounded a little."""
    differences = _differences(game.step(state, action), found)
    wrong, generator = torch.stack([*differences.values()]).any(0), torch.Generator().manual_seed(0)

    def nudged(values: Tensor) -> Tensor:
        noise = torch.randn(values.shape, generator=generator) * _NUDGE
        return values + noise * (1 + values.abs()) if values.is_floating_point() else values

    for _ in range(_NUDGES if wrong.any() else 0):
        other = game.step(state.map(nudged), action)
        wrong &= torch.stack([*_differences(other, found).values()]).any(0)
    if wrong.any():
        name = next(name for name, differs in differences.items() if (differs & wrong).any())
        does = f"gives another `{name}` when it is compiled, at step {found.time:,}"
        raise Unsupported(f"{defined_at(game.step)} {does}; {_INSTEAD}")


def _differences(wanted: State, found: State) -> dict[str, Tensor]:
    """For each field, the episodes in which it differs."""

    def differs(a: Tensor, b: Tensor) -> Tensor:
        same = (
            torch.isclose(a, b, _TOLERANCE, _TOLERANCE, True) if a.is_floating_point() else a == b
        )
        return ~same.reshape(len(same), -1).all(1)

    return {name: differs(getattr(found, name), t) for name, t in wanted.tensors().items()}
