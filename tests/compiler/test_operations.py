"""Compiled tensor code against torch itself."""

import math

import pytest
import torch
import torch.nn.functional as F
from tensor_programs import (
    BOUND,
    FLOATS,
    MATHS,
    assert_alike,
    awkward,
    evaluate,
    expressions,
    put,
    random_board_program,
    random_program,
    run_compiled,
)


@pytest.mark.parametrize("seed", range(12))
def test_a_random_program_gives_torchs_very_numbers(seed):
    function, inputs, lines = random_program(seed, length=40)
    for line, found, expected in zip(lines, *run_compiled(function, inputs), strict=True):
        assert_alike(found, expected, 0, line)


@pytest.mark.parametrize("seed", range(6))
def test_so_does_one_on_long_axes(seed):
    function, inputs, lines = random_program(seed, length=16, size=131 + seed, episodes=12)
    for line, found, expected in zip(lines, *run_compiled(function, inputs), strict=True):
        assert_alike(found, expected, 0, line)


@pytest.mark.parametrize("seed", range(6))
def test_so_does_one_on_boards_with_bits_stores_in_place_and_loops(seed):
    function, inputs, lines = random_board_program(seed, length=10)
    for line, found, expected in zip(lines, *run_compiled(function, inputs), strict=True):
        assert_alike(found, expected, 0, line)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_maths_functions_are_within_the_stated_bound(dtype):
    generator, lines = torch.Generator().manual_seed(0), expressions(MATHS)
    inputs = [awkward(dtype, 1, 20_000, generator=generator) for _ in "ab"]
    results = run_compiled(lambda *ab: [evaluate((line, 0, 1, 0), ab) for line in lines], inputs)
    for line, found, expected in zip(lines, *results, strict=True):
        assert_alike(found, expected, BOUND if dtype == torch.float32 else 1e-12, line)


# x is [P, E, 2] and m is [P, E, 3, 2], floats. i is [P, E], from 0 to 3, and g is a grid of them
# [P, E, 5, 4]. p and e count along the first two axes.
IDIOMS = """
x.norm(dim=-1) | torch.linalg.norm(m, dim=-1) | x.norm(p=1, dim=-1) | F.normalize(x, dim=-1)
(m - x[..., None, :]).norm(dim=-1).argmin(-1) | torch.cdist(x[..., None, :], m) | x.mean(-1)
m @ x[..., None] | x @ TURN | m.mT @ m | torch.einsum("peij,pej->pei", m, x)
F.linear(x, TURN, TURN[0]) | m.std(-2) | m.var((-1, -2), unbiased=False) | m.softmax(-2)
m.log_softmax(-1) | m.cumsum(-2) | m.flatten(2).topk(2).values
m.flatten(2).topk(2, largest=False).indices | m.sort(-2).values
torch.linalg.cross(m[..., 0], m[..., 1]) | F.cosine_similarity(m, m.flip(-2), dim=-1)
m.diff(dim=-2) | torch.lerp(x, x * 2, 0.3) | torch.addcmul(x, x, x, value=2) | x.add(x, alpha=3)
x.square() | x.clip(-1, 1) | x.deg2rad() | x.rad2deg() | x.round(decimals=1) | x % (2 * math.pi)
torch.heaviside(x, x) | x.sinc() | F.gelu(x) | F.silu(x) | F.elu(x) | F.softplus(x)
F.leaky_relu(x) | F.hardtanh(x) | x.isclose(x * 1.1) | torch.bucketize(x, EDGES)
torch.searchsorted(EDGES, x, right=True) | torch.isin(i, torch.tensor([1, 3])) | F.one_hot(i, 4)
torch.eye(4)[i] | WALLS[i, g[..., 0, 0]] | WALLS[i] | WALLS[:, i].movedim(0, -1)
F.embedding(i, WALLS.float()) | WALLS.take(g[..., 0, :] * 5 - 2)
WALLS.index_select(0, i.flatten())[None] | g[p, e, i] | g[p, e, i + 1, i] | g[p, e, :, i]
g[p, e, -1 - i] | g.flatten(2).gather(2, 6 * i[..., None])
g.take_along_dim(i[..., None, None], -1) | put(g, (p, e, i, 3 - i), 9)
put(g, (p, e, i), g[..., 0, :]) | g.index_put((p, e, i, i), i, accumulate=True)
g.scatter_reduce(-1, g[..., :2], g + 1, "amax") | put(x, i == 0, 0.0) | put(x, i == 0, EDGES[:2])
put(x, i > 1, -x[i > 1]) | put(x, x > 0, 2 * x[x > 0]) | g.rot90(1, (2, 3))
g.roll((1, -1), (2, 3)) | g.repeat(1, 1, 2, 1) | g.repeat_interleave(2, -1) | g.tril()
g.unfold(-1, 2, 1) | g.diagonal(0, 2, 3) | g.permute(0, 1, 3, 2).reshape(*i.shape, -1)
g.chunk(2, -1)[1] | F.pad(g.float(), (1, 1, 1, 1), "circular")
F.pad(g.float(), (1, 1, 1, 1), "replicate")
F.conv2d(g.float().flatten(0, 1)[:, None], torch.ones(2, 1, 3, 3), padding=1, stride=2)[None]
F.max_pool2d(g.float(), 3, 1, 1) | F.avg_pool2d(g.float(), 2)
F.interpolate(g.float(), scale_factor=2) | (g == 0).int().argmax(-1) | g.bool().all(-1).any(-1)
torch.zeros_like(x).copy_(i[..., None]) | x.new_ones(*i.shape, 2).mul_(x)
torch.add(x, 1, out=x.clone()) | x + 1 if (i > 9).any() else x
x + (i > 1)[..., None] if (i > 1).any() else x | g.aminmax(dim=-1).max
F.layer_norm(m, (2,)) | torch.var_mean(m, -1)[0]
F.scaled_dot_product_attention(*[torch.stack([m, m * m], 2).flatten(0, 1)] * 3)[None]
F.conv2d(g.float().flatten(0, 1)[:, None], torch.ones(2, 1, 2, 2), dilation=2)[None]
"""


NAMES = {
    **{"torch": torch, "F": F, "math": math, "put": put},
    "TURN": torch.tensor([[0.6, -0.8], [0.8, 0.6]]),
    "EDGES": torch.tensor([-1.0, 0.0, 0.5]),
    "WALLS": torch.arange(20).view(4, 5) % 3,
}


def check_idioms(lines, **where):
    def function(x, m, i, g):
        p, e = torch.arange(len(i))[:, None], torch.arange(i.shape[1])
        return [
            eval(line, NAMES, {"x": x, "m": m, "i": i, "g": g, "p": p, "e": e}) for line in lines
        ]

    generator = torch.Generator().manual_seed(0)
    floats = [2 * torch.randn(1, 40, *shape, generator=generator) for shape in ([2], [3, 2])]
    wholes = [torch.randint(4, (1, 40, *shape), generator=generator) for shape in ([], [5, 4])]
    results = run_compiled(function, floats + wholes, **where)
    for line, found, expected in zip(lines, *results, strict=True):
        assert_alike(found, expected, 1e-5, line)


@pytest.mark.parametrize("line", IDIOMS.strip().splitlines(), ids=lambda line: line[:20])
def test_what_people_write_compiles(line):
    check_idioms(expressions(line))
