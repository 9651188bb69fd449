"""How much a small change to a picture changes a one-layer conv network's logit.

The logit is a sum over windows of output weight x activation, and a window's activation depends
only on the pattern of cells in it. So the difference between two pictures' logits, a *term*, is a
short sum over the windows in which they differ. Which windows those are is the same for every
individual, and is worked out once.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from flappy.networks.activations import ACTIVATIONS
from flappy.networks.layered import Layered
from flappy.system.torch_state import standard_torch

_LEVELS = 3  # a cell is 0, 0.5 or 1
_NO_PATTERN = -1  # what a window held before there was a picture
_BLOCK = {"cpu": 256, "cuda": 8192}  # individuals at a time
_PIECE = {"cpu": 2**17, "cuda": 2**26}  # floats; on a CPU, a few pieces fit in its cache
_LANES = 16  # torch rounds a row's last few numbers in another way, unless they fill a register

# N terms, each the logit of a picture [N, H, W] less that of another [N or 1, H, W].
Difference = tuple[Tensor, Tensor]


class Terms(NamedTuple):
    """A *part* is one change of pattern in one window. A term is a sum of parts."""

    patterns: Tensor  # [patterns, k * k] cell values; the first stands for no pattern
    after: Tensor  # [changes]: indices of patterns
    before: Tensor
    change: Tensor  # [parts]
    window: Tensor
    parts: Tensor  # those of every term, one term after another
    starts: Tensor  # [terms]: where each begins in `parts`

    @staticmethod
    def of(differences: Iterable[Difference], shape: tuple[int, int], k: int) -> "Terms":
        """Term 0 is the logit of a picture of zeros. The differences follow in order."""
        digits = _LEVELS ** np.arange(k * k)

        def pattern_codes(pictures: Tensor) -> np.ndarray:
            levels = (pictures.numpy() * (_LEVELS - 1)).astype(np.int64)
            windows = sliding_window_view(levels, (k, k), axis=(1, 2))
            codes = np.einsum("nrcij,ij->nrc", windows, digits.reshape(k, k))
            return codes.reshape(len(levels), -1)

        count = (shape[0] - k + 1) * (shape[1] - k + 1)
        sizes, windows = [count], [np.arange(count)]
        pairs = [np.tile([0, _NO_PATTERN], (count, 1))]
        for difference in differences:
            after, before = np.broadcast_arrays(*map(pattern_codes, difference))
            differs = after != before
            sizes += differs.sum(1).tolist()
            windows.append(differs.nonzero()[1])
            pairs.append(np.stack([after[differs], before[differs]], axis=1))

        codes, pattern = np.unique(np.concatenate(pairs), return_inverse=True)
        changes, change = np.unique(pattern.reshape(-1, 2) @ [len(codes), 1], return_inverse=True)
        parts, part = np.unique(change * count + np.concatenate(windows), return_inverse=True)
        arrays = (
            (codes[:, None] // digits % _LEVELS / (_LEVELS - 1)).astype(np.float32),
            *np.divmod(changes, len(codes)),
            *np.divmod(parts, count),
            part,
            np.cumsum(sizes) - sizes,
        )
        return Terms(*map(torch.from_numpy, arrays))


def term_values(network: Layered, terms: Terms, genomes: Tensor) -> Tensor:
    """Every individual's terms: genomes [P, D] -> [P, terms]."""
    terms = Terms(*(tensor.to(genomes.device) for tensor in terms))
    block = _BLOCK[genomes.device.type]
    values = genomes.new_empty(len(genomes), len(terms.starts))

    def fill(some: Tensor, theirs: Tensor) -> None:
        genes = genomes.new_zeros(network.size, -(-len(some) // _LANES) * _LANES)
        genes.T[: len(some)] = some
        theirs.copy_(_side_by_side(network, terms, genes).T[: len(some)])

    # A block to a core is faster than sharing out each operation.
    threads = torch.get_num_threads() if genomes.is_cpu else 1
    with standard_torch(threads=1), ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill, genomes.split(block), values.split(block)))
    return values


def _side_by_side(network: Layered, terms: Terms, genes: Tensor) -> Tensor:
    """Genes [D, B] -> terms [terms, B]. With individuals last, every look-up copies whole rows."""
    (filters, biases), (weights, bias) = (
        [view.movedim(0, -1) for view in layer.views(genes.T)] for layer in network.layers
    )
    changes = _changes(network, terms, filters, biases)
    by_window = weights[0].chunk(len(filters))
    parts = genes.new_zeros(len(terms.change), genes.shape[1])
    rows = _PIECE[genes.device.type] // genes.shape[1]
    pieces = (tensor.split(rows) for tensor in (parts, terms.change, terms.window))
    for piece, change, window in zip(*pieces, strict=True):
        for its_changes, its_weights in zip(changes, by_window, strict=True):  # of each filter
            piece.addcmul_(its_changes.index_select(0, change), its_weights.index_select(0, window))
    sums = torch.nn.functional.embedding_bag(terms.parts, parts, terms.starts, mode="sum")
    sums[0] += bias[0]
    return sums


def _changes(network: Layered, terms: Terms, filters: Tensor, biases: Tensor) -> list[Tensor]:
    """For each filter, how much each change of pattern changes its output: [changes, B].

    A product of matrices would round an individual's sums differently in another population.
    """
    totals = biases[:, None].repeat(1, len(terms.patterns), 1)  # [filters, patterns, B]
    for cell, weight in zip(terms.patterns.T, filters.flatten(1, 3).unbind(1), strict=True):
        totals.addcmul_(cell[:, None], weight[:, None])
    outputs = ACTIVATIONS[network.model.activation]()(totals)
    outputs[:, 0] = 0  # for no pattern
    return [one.index_select(0, terms.after) - one.index_select(0, terms.before) for one in outputs]
