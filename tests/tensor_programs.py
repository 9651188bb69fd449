"""Running any tensor function as a game's step, and making random ones."""

import dataclasses
import math
import random

import torch

import flappy
from flappy.compiler.cpu.rollout import CpuRollout
from flappy.compiler.step_tracer import trace_step
from flappy.networks import Actions

INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
FLOATS = [torch.float32, torch.float64]
SHAPES = [(7, 9), (12, 13), (13, 16), (9, 70), (40, 53)]  # to each side of every limit on size
BOUND = 2e-6  # on a maths function's error: absolute up to 1, and relative beyond


def as_game(function, inputs):
    """A game whose first step stores `function(*inputs)`. The inputs are [1, E, ...].

    Each also takes the last result of its dtype and shape, so that some are stored in place.
    """
    outputs = function(*(tensor.clone() for tensor in inputs))
    given = {f"in{i}": tensor[0] for i, tensor in enumerate(inputs)}
    blank = {f"out{i}": torch.zeros_like(tensor[0]) for i, tensor in enumerate(outputs)}
    fields = [*given, *blank]
    forms = {(tensor.dtype, tensor.shape): i for i, tensor in enumerate(outputs)}
    kept = {
        f"in{i}": forms[t.dtype, t.shape]
        for i, t in enumerate(inputs)
        if (t.dtype, t.shape) in forms
    }
    State = dataclasses.make_dataclass("Values", fields, bases=(flappy.State,), frozen=True)

    class Computes(flappy.Game):
        causes, actions, observation_shape = (), ("a", "b"), (1,)
        observe = outcome = None

        def reset(self, courses, population_size):
            values = {name: tensor[courses.seeds] for name, tensor in (given | blank).items()}
            return State.start(courses, population_size, **values)

        def step(self, state, action):
            results = function(*(getattr(state, name).clone() for name in given))
            again = {name: results[i] for name, i in kept.items()}
            return state.advanced(**dict(zip(blank, results, strict=True)), **again)

    return Computes("computes", "computes", 1, 1), outputs, kept


def run_compiled(function, inputs, rollout=CpuRollout, device="cpu"):
    """The compiled function's outputs, and torch's."""
    game, expected, kept = as_game(function, inputs)
    policy = Actions(torch.zeros(1, 1, dtype=torch.uint8))
    step, courses = trace_step(game, policy, 1), flappy.Courses.test(inputs[0].shape[1])
    episodes = rollout(game, step, torch.device(device), policy, game.reset(courses, 1))
    episodes.advance(0, 1)
    state = episodes.state(1)
    for name, i in kept.items():
        assert_alike(getattr(state, name).cpu(), getattr(state, f"out{i}").cpu(), 0, name)
    return [getattr(state, f"out{i}").cpu() for i in range(len(expected))], expected


def assert_alike(found, expected, bound, what):
    if expected.is_floating_point():
        close = (found - expected).abs() <= bound * expected.abs().clamp(min=1)
        same = (
            (found == expected) | (found.isnan() & expected.isnan()) | (close & expected.isfinite())
        )
    else:
        same = found == expected
    wrong = (~same).nonzero()[:3]
    assert not len(wrong), (what, wrong.tolist(), found[~same][:3], expected[~same][:3])


def awkward(dtype, *shape, generator):
    """Small numbers, numbers of every size, and the extremes."""

    def uniform():
        return torch.rand(shape, generator=generator, dtype=torch.float64)

    if dtype == torch.bool:
        return uniform() < 0.5
    if dtype.is_floating_point:
        special = [0, -0.0, 1, -1, 0.5, -2.5, 2, 3, 1e-40, 3e38, math.inf, -math.inf, math.nan]
        special = torch.tensor(special, dtype=dtype)
        small, wide = (8 * uniform() - 4), (uniform() - 0.5) * 10 ** (16 * uniform() - 6)
    else:
        low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
        special = torch.tensor([low, low + 1, high, high - 1, 0, 1, max(low, -1)], dtype=dtype)
        small = (20 * uniform() - 10).long()
        wide = (
            torch.randint(-(2**63), 2**63 - 1, shape, generator=generator)
            >> (63 * uniform()).long()
        )
    values = torch.where(uniform() < 0.5, small.to(dtype), wide.to(dtype))
    return torch.where(uniform() < 0.2, special[(uniform() * len(special)).long()], values)


# a and b are tensors [P, E, N] of any dtypes, and k is a Python number. These round as torch does.
EXACT = """
a + b | a - b | a * b | a / b | a + k | k - a | a * k | a / k | -a | a.abs() | a.sign()
modest(a) // nonzero(b) | modest(a) % nonzero(b) | modest(a).fmod(nonzero(b)) | k % nonzero(a)
modest(a) // k | modest(a) % k | modest(a).fmod(k) | torch.div(a, nonzero(b), rounding_mode="trunc")
torch.div(a, k, rounding_mode="trunc") | a & b | a.bitwise_or(b) | a ^ b | ~a | a & k | a ^ k
a << b | a >> b | a << 5 | a >> 3 | a << 31 | a & 0xFFFFFFFF | (a.long() & 0xFFFFFFFF) >> 7 | a ** 2
whole(a).long() ** (whole(b).long() % 7 - 1) | a == b | a != b | a < b | a <= b | a > b | a >= b
a == k | a < k | a >= k | a + 3 < k | a.logical_and(b) | a.logical_xor(b) | a.logical_not()
a.isnan() | a.isinf() | a.isfinite() | torch.where(a > k, a, b) | torch.where(a < b, k, 2)
torch.where(a < b, a, b) | a.masked_fill(b > 0, 1) | a.clamp(-3, 40) | a.clamp(min=k)
a.clamp(max=b) | torch.maximum(a, b) | torch.minimum(a, b) | a.relu() | a.floor() | a.ceil()
a.round() | a.trunc() | a.frac() | a.sqrt() | a.nan_to_num() | a.reciprocal() | a.bool() | a.float()
a.double() | whole(a).long() | whole(a).int() | whole(a).short() | whole(a).to(torch.uint8)
whole(a).to(torch.int8) | a.clone().add_(1) | a.clone().mul_(a) | a.flip(-1) | a.roll(1, -1)
torch.cat([a[..., 1:], b[..., :1]], -1) | a[..., torch.arange(N) ** 2 % N]
torch.nn.functional.pad(a[..., 1:], (0, 1), value=1) | torch.stack(a.unbind(-1)[::-1], -1)
a.gather(-1, index(b)) | a.scatter(-1, index(b)[..., :1], 1)
TABLE[index(b) % 3 * 3 - index(a) % 3]
whole(a).scatter_add(-1, index(b), whole(a)) | assigned(a, b) | a.sort(stable=True).values
a.argsort(stable=True, descending=True) | wide(a.amax(-1)) | wide(a.amin(-1)) | wide(a.argmax(-1))
wide(a.argmin(-1)) | wide(a.max(-1).indices) | wide(a.bool().any(-1)) | wide(a.bool().all(-1))
wide(whole(a).sum(-1)) | wide(whole(a).prod(-1)) | whole(a).cumsum(-1) | wide(a.count_nonzero(-1))
"""
# a and b are boards [P, E, R, C] of bools or small whole numbers, and x and y are places in them.
BOARDS = """
a & b | a.bitwise_or(b) | a ^ b | ~a | a == b | a != b | a < b | a > 0 | a + b | a * b | a.int() + b
torch.where(a > 0, b, b.flip(-1)) | torch.where(x[..., None, None] > 4, a, b) | a.tril()
a.masked_fill(b > 0, 0) | a.roll(1, -1) | a.roll((-2, 3), (-2, -1)) | a.flip(-2)
F.pad(a, (1, -1, -2, 2)) | F.pad(a, (-3, 3), value=1) | a.flatten(2).roll(7, -1).view_as(a)
a.mT.reshape(a.shape) | put(a, (..., slice(1, None)), a[..., 1:] ^ a[..., :-1])
put(a, (..., 2, slice(None)), a[..., 0, :]) | put(a, (p, e, y, x), 1) | put(a, (p, e, y), 0)
put(a, (p, e, x % 3, y), a[p, e, y, x]) | put(a, (p, e, slice(None), x), a[..., 1])
put(a, b > 0, 0) | put(a, (..., 3, 4), a[..., 0, 0]) | a[p, e, y, x][..., None, None] ^ a
a.flatten(2).scatter(-1, torch.stack([x, y, x], -1), 1).view_as(a)
a.int().scatter_add(-1, b.long() % 5, b.int()) | a.gather(-2, (b.long() + x[..., None, None]) % 7)
a.any(-1, keepdim=True) & (b > 0) | a.all(-2, keepdim=True) ^ (b > 0) | a.amax(-2, keepdim=True) ^ a
a.sum(-1, keepdim=True) % 3 + b | a.sum((-2, -1), keepdim=True) % 4 + b | a.cumsum(-2) % 5
a.float().mean((-2, -1), keepdim=True) * 3 > b | torch.stack([a > 0, b > 0, a.flip(-1) > 0]).any(0)
a.int().argmax(-1, keepdim=True) + b | a.sort(dim=-2, stable=True).indices
F.max_pool2d(a.float(), 3, 1, 1).int() | (a.float() @ b.float().mT @ a.float()).int() % 5
F.conv2d(a.float().flatten(0, 1)[:, None], torch.ones(1, 1, 3, 3), padding=1).view_as(a).int() % 4
flooded(put(a > 9, (p, e, y, x), True), b > 0) | flooded(a > 1, b == 0) | settled(a > 0)
distances(put(a > 9, (p, e, y, x), True), b > 0) | halved(a) | halved(x)[..., None, None] + a
"""
# These are within BOUND.
MATHS = """
a.sin() | a.cos() | a.tan().clamp(-4, 4) | a.asin() | a.acos() | a.atan() | a.atan2(b)
a.clamp(-88, 88).sinh() | a.clamp(-88, 88).cosh() | a.tanh() | a.sigmoid() | a.exp() | a.exp2()
a.expm1() | a.log() | a.log2() | a.log10() | modest(a).log1p() | a.erf() | a.rsqrt() | a.hypot(b)
a ** b | a ** 1.5 | a ** -2 | a ** 5 | 2 ** a | a.copysign(b)
"""


def expressions(text):
    return [part.strip() for line in text.splitlines() for part in line.split("|") if part.strip()]


def assigned(a, b):
    a = a.clone()
    a[..., 1:] = torch.where(b[..., :-1] > 0, a[..., :-1], a[..., 1:])
    a[b < 0] = 1
    return a


def whole(a):
    """Converting NaN, or a float that is too large, is undefined."""
    return a.nan_to_num().clamp(-1e9, 1e9).long() if a.is_floating_point() else a


def nonzero(a):
    """A divisor. The lowest integer over -1 is undefined, as is a remainder after 1e38 times."""
    if a.is_floating_point():  # torch's versions differ in which sign they give a zero
        return torch.where(a.abs() < 1e-6, 0.75 * (a != 0), a)
    return torch.where((a == 0) | (a == -1), 7, a)


def modest(a):
    return torch.where((a.abs() > 1e30) & a.isfinite(), 9, a) if a.is_floating_point() else a


def put(tensor, index, value):
    tensor = tensor.clone()
    tensor[index] = value
    return tensor


def flooded(seeds, free):
    """With a `while`, whose test is at the top."""
    reached = frontier = seeds & free
    while frontier.any():
        wide = torch.nn.functional.pad(frontier, (1, 1, 1, 1))
        near = (
            wide[..., 2:, 1:-1] | wide[..., :-2, 1:-1] | wide[..., 1:-1, 2:] | wide[..., 1:-1, :-2]
        )
        frontier = near & free & ~reached
        reached = reached | frontier
    return reached


def distances(seeds, free):
    """With a `for`, a `break` in the middle, stores in place, and a limit that is reached."""
    reached, steps = seeds & free, torch.zeros_like(seeds, dtype=torch.int32)
    for number in range(1, 10):
        grown = reached.clone()
        grown[..., 1:] |= reached[..., :-1]
        grown[..., :-1, :] |= reached[..., 1:, :]
        new = grown & free & ~reached
        if not new.any():
            break
        steps[new] = number
        reached |= new
    return steps


def halved(numbers):
    """With Python's own counter, an inner `if`, and a dtype and a shape that change in round 1."""
    rounds, total, left = 0, 0, numbers.int() % 50
    while (left > 0).any() and rounds < 4:
        rounds += 1
        if (odd := left % 2 == 1).any():
            total = total + odd * rounds
        left = left // 2
    return total + left


def settled(sand):
    """A loop in a loop, which leaves by `return`."""
    while True:
        before = sand
        falls = sand[..., :-1, :] & ~sand[..., 1:, :]
        while not (~falls).all():
            moved = torch.nn.functional.pad(falls, (0, 0, 0, 1))
            sand = sand ^ moved ^ moved.roll(1, -2)
            falls = sand[..., :-1, :] & ~sand[..., 1:, :]
        slides = torch.nn.functional.pad(sand[..., :-1] & ~sand[..., 1:], (0, 1))
        sand = sand ^ slides ^ slides.roll(1, -1)
        if torch.equal(sand, before):
            return sand


HELPERS = {
    **{"torch": torch, "assigned": assigned, "whole": whole, "nonzero": nonzero, "modest": modest},
    "index": lambda a: whole(a).long() % a.shape[-1],
    "F": torch.nn.functional,
    **{function.__name__: function for function in (put, flooded, distances, halved, settled)},
    "TABLE": torch.tensor([5, -7, 2**40, 0, 1, 9, -3]),
}


def random_program(seed, length, size=3, episodes=256):
    """A function that gives the result of each of its lines, its inputs, and those lines."""
    generator = torch.Generator().manual_seed(seed)
    dtypes = [torch.bool, *INTEGERS, *FLOATS, torch.int32, torch.int64, torch.float32]
    inputs = [awkward(dtype, 1, episodes, size, generator=generator) for dtype in dtypes]
    return _random_lines(seed, length, inputs, EXACT, ())


def random_board_program(seed, length, shapes=SHAPES, episodes=20):
    rng, generator = random.Random(seed), torch.Generator().manual_seed(seed)
    rows, columns = rng.choice(shapes)
    draws = [torch.randint(4, (1, episodes, rows, columns), generator=generator) for _ in range(6)]
    boards = [draws[0].int(), draws[1].to(torch.int8), draws[2], *(n > 0 for n in draws[3:])]
    places = [torch.randint(n, (1, episodes), generator=generator) for n in (columns, rows)]
    return _random_lines(seed, length, boards, BOARDS, places)


def _random_lines(seed, length, inputs, menu, places):
    rng, pool, lines, choices = random.Random(seed), list(inputs), [], expressions(menu)
    while len(lines) < length:
        a, b = (rng.randrange(len(pool) - rng.choice([len(pool), 6]), len(pool)) for _ in "ab")
        k = rng.choice([1, 2, 3, 8, 10, 100, -3, -4, 0.5, -0.3, 2.5])
        line = (rng.choice(choices), a, b, k)
        try:
            pool.append(evaluate(line, pool, places))
            lines.append(line)
        except (RuntimeError, TypeError):  # torch doesn't allow it for these dtypes
            pass

    def function(*given):
        pool, places = given[: len(inputs)], given[len(inputs) :]
        for line in lines:
            pool = (*pool, evaluate(line, pool, places))
        return pool[len(inputs) :]

    described = [(*line, pool[line[1]].dtype, pool[line[2]].dtype) for line in lines]
    return function, [*inputs, *places], described


def evaluate(line, pool, places=()):
    text, a, b, k = line
    players, episodes, *_, size = pool[a].shape if pool[a].dim() > 2 else (*pool[a].shape, 1)
    names = {"a": pool[a], "b": pool[b], "k": k, "N": size, **dict(zip("xy", places, strict=False))}
    names |= {"p": torch.arange(players)[:, None], "e": torch.arange(episodes)}
    return eval(text, HELPERS | names | {"wide": lambda a: a[..., None].expand(-1, -1, size)})
