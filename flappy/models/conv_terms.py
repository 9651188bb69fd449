"""How much a small change to a picture changes a one-layer conv network's logit.

The logit is a sum over windows of output weight x activation, and a window's activation depends
only on the pattern of cells in it. So the difference between two pictures' logits, a *term*, is a
short sum over the windows in which they differ. Which windows those are is the same for every
individual, and is worked out once.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from flappy.kernels import inlined, kernel
from flappy.kernels.vectors import WIDTH, aligned_zeros, load, multiply_add, store
from flappy.models.dense import DenseNetwork
from flappy.models.kernel import ACTIVATION_CODES, TANH_FIT, activate
from flappy.models.settings import ACTIVATIONS

EMPTY = 0  # the term that is the logit of a picture of zeros
_CHUNK_FLOATS = 2**27
_LEVELS = 3  # a cell is 0, 0.5 or 1
_NOTHING = -1  # in place of a term or a pattern


class Difference(NamedTuple):
    """N terms: logit(after [N, H, W]) - logit(before [N or 1, H, W]), plus term `base` if any."""

    after: Tensor
    before: Tensor
    base: int | None


class Terms(NamedTuple):
    """Term t sums the entries from `ends[t - 1]` to `ends[t]`, each a window and its change."""

    patterns: np.ndarray  # [patterns, k * k] cell values
    changes: np.ndarray  # [changes, 2]: the pattern after, and the pattern before
    bases: np.ndarray  # [terms]
    ends: np.ndarray  # [terms]
    windows: np.ndarray  # [entries]
    entry_changes: np.ndarray  # [entries]

    @staticmethod
    def of(differences: Iterable[Difference], shape: tuple[int, int], k: int) -> "Terms":
        """EMPTY, and then the differences in order."""
        digits = _LEVELS ** np.arange(k * k)

        def pattern_codes(pictures: Tensor) -> np.ndarray:
            levels = (pictures.numpy() * (_LEVELS - 1)).astype(np.int64)
            windows = sliding_window_view(levels, (k, k), axis=(1, 2))
            return np.einsum("nrcij,ij->nrc", windows, digits.reshape(k, k)).reshape(
                len(levels), -1
            )

        everywhere = np.arange((shape[0] - k + 1) * (shape[1] - k + 1))
        bases, sizes, windows = [_NOTHING], [len(everywhere)], [everywhere]
        pairs = [np.tile([0, _NOTHING], (len(everywhere), 1))]
        for difference in differences:
            after, before = np.broadcast_arrays(*map(pattern_codes, difference[:2]))
            differs = after != before
            bases += [_NOTHING if difference.base is None else difference.base] * len(after)
            sizes += differs.sum(1).tolist()
            windows.append(differs.nonzero()[1])
            pairs.append(np.stack([after[differs], before[differs]], axis=1))

        # Row 0 of `patterns` stands for _NOTHING, the smallest code.
        codes, numbered = np.unique(np.concatenate(pairs), return_inverse=True)
        changes, entry_changes = np.unique(
            numbered.reshape(-1, 2) @ [len(codes), 1], return_inverse=True
        )
        return Terms(
            (codes[:, None] // digits % _LEVELS / (_LEVELS - 1)).astype(np.float32),
            np.stack(np.divmod(changes, len(codes)), axis=1),
            np.array(bases),
            np.cumsum(sizes),
            np.concatenate(windows).astype(np.int32),
            entry_changes.astype(np.int32),
        )


def term_tables(network: DenseNetwork, terms: Terms, genomes: np.ndarray) -> np.ndarray:
    """Compute every individual's terms. Those of individual p are at [p // WIDTH, :, p % WIDTH]."""
    filters = network.layers[0].outputs
    tables = aligned_zeros(-(-len(genomes) // WIDTH), len(terms.ends), WIDTH)
    weights = aligned_zeros(network.size, WIDTH)
    outputs = aligned_zeros(len(terms.patterns), WIDTH)
    changes = aligned_zeros(len(terms.changes), WIDTH)
    activation = ACTIVATION_CODES[network.model.activation]
    _fill_tables(terms, filters, activation, TANH_FIT, genomes, weights, outputs, changes, tables)
    return tables


def term_tensors(network: DenseNetwork, terms: Terms, genomes: Tensor) -> Tensor:
    """Compute the terms [P, terms] with tensor operations, for a GPU."""
    patterns, changes, bases, ends, windows, entries = (
        torch.from_numpy(array).to(genomes.device) for array in terms
    )
    lengths, (conv, output) = ends.diff(prepend=ends.new_zeros(1)), network.layers
    tables = genomes.new_empty(len(genomes), len(ends))
    size = max(1, _CHUNK_FLOATS // (len(windows) * conv.outputs))
    for chunk, table in zip(genomes.split(size), tables.split(size), strict=True):
        (filters, biases), (weights, bias) = conv.views(chunk), output.views(chunk)
        maps = ACTIVATIONS[network.model.activation]()(
            filters.flatten(2) @ patterns.T + biases[..., None]
        )
        maps[..., 0] = 0  # _NOTHING
        change = maps[..., changes[:, 0]] - maps[..., changes[:, 1]]
        products = (
            weights.reshape(len(chunk), conv.outputs, -1)[..., windows] * change[..., entries]
        )
        # Unlike index_add, this sums in one order on a GPU.
        sums = torch.segment_reduce(
            products.sum(1).T.contiguous(), "sum", lengths=lengths, unsafe=True
        ).T
        sums[:, EMPTY] += bias[:, 0]
        table.copy_(sums + sums[:, bases] * (bases != _NOTHING))
    return tables


@kernel
def _fill_tables(
    terms: Terms,
    filters: int,
    activation: int,
    tanh_fit: np.ndarray,
    genomes: np.ndarray,
    weights: np.ndarray,
    outputs: np.ndarray,
    changes: np.ndarray,
    tables: np.ndarray,
) -> None:
    size, cells = genomes.shape[1], terms.patterns.shape[1]
    first_output_weight = filters * (cells + 1)
    windows = (size - 1 - first_output_weight) // filters
    for group in range(len(tables)):
        table = tables[group]
        for gene in range(size):
            for lane in range(min(WIDTH, len(genomes) - group * WIDTH)):
                weights[gene, lane] = genomes[group * WIDTH + lane, gene]

        store(table, EMPTY, load(weights, size - 1))
        for f in range(filters):
            _filter_changes(terms, filters, f, activation, tanh_fit, weights, outputs, changes)
            start = 0
            for term in range(len(terms.ends)):
                total = load(table, term)
                for entry in range(start, terms.ends[term]):
                    gene = first_output_weight + f * windows + terms.windows[entry]
                    change = load(changes, terms.entry_changes[entry])
                    total = multiply_add(load(weights, gene), change, total)
                store(table, term, total)
                start = terms.ends[term]
        for term in range(len(terms.ends)):
            if terms.bases[term] != _NOTHING:
                base = load(table, terms.bases[term])
                store(table, term, base + load(table, term))


@inlined
def _filter_changes(
    terms: Terms,
    filters: int,
    f: int,
    activation: int,
    tanh_fit: np.ndarray,
    weights: np.ndarray,
    outputs: np.ndarray,
    changes: np.ndarray,
) -> None:
    """Filter f's output for each pattern, and from those, for each change of pattern."""
    cells = terms.patterns.shape[1]
    for pattern in range(1, len(terms.patterns)):
        total = load(weights, filters * cells + f)
        for cell in range(cells):
            weight = load(weights, f * cells + cell)
            total = multiply_add(weight, terms.patterns[pattern, cell], total)
        store(outputs, pattern, activate(activation, tanh_fit, total))
    for change in range(len(terms.changes)):
        after, before = terms.changes[change, 0], terms.changes[change, 1]
        store(changes, change, load(outputs, after) - load(outputs, before))
