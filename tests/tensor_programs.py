"""Running any tensor function as a game's step, and making random ones."""

import dataclasses
import math
import random

import torch

import flappy
from flappy.compiler.cpu.rollout import CpuRollout
from flappy.compiler.step_tracer import trace_step
from flappy.models import Actions

INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
FLOATS = [torch.float32, torch.float64]
BOUND = 2e-6  # on a maths function's error: absolute up to 1, and relative beyond


def as_game(function, inputs):
    """A game whose first step stores `function(*inputs)`. The inputs are [1, E, ...]."""
    outputs = function(*(tensor.clone() for tensor in inputs))
    given = {f"in{i}": tensor[0] for i, tensor in enumerate(inputs)}
    blank = {f"out{i}": torch.zeros_like(tensor[0]) for i, tensor in enumerate(outputs)}
    fields = [*given, *blank]
    State = dataclasses.make_dataclass("Values", fields, bases=(flappy.State,), frozen=True)

    class Computes(flappy.Game):
        causes, actions, observation_shape = (), ("a", "b"), (1,)
        observe = outcome = None

        def reset(self, courses, population_size):
            values = {name: tensor[courses.seeds] for name, tensor in (given | blank).items()}
            return State.start(courses, population_size, **values)

        def step(self, state, action):
            results = function(*(getattr(state, name).clone() for name in given))
            return state.advanced(**dict(zip(blank, results, strict=True)))

    return Computes("computes", "computes", 1, 1), outputs


def run_compiled(function, inputs, rollout=CpuRollout, device="cpu"):
    """The compiled function's outputs, and torch's."""
    game, expected = as_game(function, inputs)
    policy = Actions(torch.zeros(1, 1, dtype=torch.uint8))
    step, courses = trace_step(game, policy, 1), flappy.Courses.test(inputs[0].shape[1])
    episodes = rollout(game, step, torch.device(device), policy, courses)
    episodes.advance(0, 1)
    state = episodes.state(1)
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


# a and b are tensors [P, E, 3] of any dtypes, and k is a Python number. These round as torch does.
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
torch.cat([a[..., 1:], b[..., :1]], -1) | a[..., [2, 0, 0]]
torch.nn.functional.pad(a[..., 1:], (0, 1), value=1) | torch.stack(a.unbind(-1)[::-1], -1)
a.gather(-1, index(b)) | a.scatter(-1, index(b)[..., :1], 1) | TABLE[index(b) * 3 - index(a)]
whole(a).scatter_add(-1, index(b), whole(a)) | assigned(a, b) | a.sort(stable=True).values
a.argsort(stable=True, descending=True) | wide(a.amax(-1)) | wide(a.amin(-1)) | wide(a.argmax(-1))
wide(a.argmin(-1)) | wide(a.max(-1).indices) | wide(a.bool().any(-1)) | wide(a.bool().all(-1))
wide(whole(a).sum(-1)) | wide(whole(a).prod(-1)) | whole(a).cumsum(-1) | wide(a.count_nonzero(-1))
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
    a[..., 1:] = torch.where(b[..., :2] > 0, a[..., :2], a[..., 1:])
    a[b < 0] = 1
    return a


def whole(a):
    """Converting NaN, or a float that is too large, is undefined."""
    return a.nan_to_num().clamp(-1e9, 1e9).long() if a.is_floating_point() else a


def nonzero(a):
    """A divisor. The lowest integer over -1 is undefined, as is a remainder after 1e38 times."""
    if a.is_floating_point():
        return torch.where((a.abs() < 1e-6) & (a != 0), 0.75, a)
    return torch.where((a == 0) | (a == -1), 7, a)


def modest(a):
    return torch.where((a.abs() > 1e30) & a.isfinite(), 9, a) if a.is_floating_point() else a


HELPERS = {
    **{"torch": torch, "assigned": assigned, "whole": whole, "nonzero": nonzero, "modest": modest},
    "index": lambda a: whole(a).long() % 3,
    "wide": lambda a: a[..., None].expand(-1, -1, 3),
    "TABLE": torch.tensor([5, -7, 2**40, 0, 1, 9, -3]),
}


def random_program(seed, length, episodes=256):
    """A function that gives the result of each of its lines, its inputs, and those lines."""
    rng, generator = random.Random(seed), torch.Generator().manual_seed(seed)
    dtypes = [torch.bool, *INTEGERS, *FLOATS, torch.int32, torch.int64, torch.float32]
    inputs = [awkward(dtype, 1, episodes, 3, generator=generator) for dtype in dtypes]
    pool, lines, choices = list(inputs), [], expressions(EXACT)
    while len(lines) < length:
        a, b = (rng.randrange(len(pool) - rng.choice([len(pool), 6]), len(pool)) for _ in "ab")
        line = (
            rng.choice(choices),
            a,
            b,
            rng.choice([1, 2, 3, 8, 10, 100, -3, -4, 0.5, -0.3, 2.5]),
        )
        try:
            pool.append(evaluate(line, pool))
            lines.append(line)
        except (RuntimeError, TypeError):  # torch doesn't allow it for these dtypes
            pass

    def function(*pool):
        for line in lines:
            pool = (*pool, evaluate(line, pool))
        return pool[len(inputs) :]

    return function, inputs, [(*line, pool[line[1]].dtype, pool[line[2]].dtype) for line in lines]


def evaluate(line, pool):
    text, a, b, k = line
    return eval(text, HELPERS | {"a": pool[a], "b": pool[b], "k": k})
