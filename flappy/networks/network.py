"""What every kind of network does: turn a genome, one row of D numbers, into a module."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from flappy.errors import BadInput
from flappy.gymnasium.reader import ReadObservations
from flappy.networks.settings import MAX_PARAMETERS, FirstWeights
from flappy.parsing.checked import Checked

_OPTIONS = ("stride", "padding", "dilation", "groups", "nonlinearity", "recurrent")


@dataclass(frozen=True)
class Model(Checked):
    """The `model` section of the config."""

    kind: str
    init: FirstWeights

    @property
    def name(self) -> str:
        return self.kind

    def network(self, input_shape: tuple[int, ...], outputs: int, shared: bool) -> "Network":
        raise NotImplementedError


@dataclass(frozen=True)
class Network(ABC):
    """A model's settings, together with the shapes that a game gives and takes."""

    model: Any
    input_shape: tuple[int, ...]
    outputs: int
    shared: bool = False  # the input has a row for each output, and one network scores them all
    # The `senses` section: places along an observation's last axis, and a deviation.
    hidden_inputs: tuple[int, ...] = field(default=(), kw_only=True)
    noise: float = field(default=0.0, kw_only=True)

    @property
    def rows(self) -> int:
        """How many times the network runs for one decision."""
        return self.outputs if self.shared else 1

    @property
    def inputs(self) -> int:
        """How many values it takes each time."""
        return math.prod(self.input_shape) // self.rows

    @property
    @abstractmethod
    def size(self) -> int:
        """D, the length of a genome."""

    @property
    def memory(self) -> int:
        """How many numbers it remembers from one step of an episode to the next."""
        return 0

    @property
    @abstractmethod
    def working_floats(self) -> int:
        """About how many floats one decision keeps in the computer's memory."""

    @abstractmethod
    def architecture(self, genome: Tensor) -> str:
        """Its shape in a few characters, such as 5-8-1."""

    def parameters(self, genome: Tensor) -> int:
        """Count the weights and biases of a genome [D]."""
        return self.size

    def with_weights(self, weights: Tensor) -> Tensor:
        """Valid genomes [N, D] whose weights are taken from these numbers [N, D].

        For layers, any numbers are a genome. A graph also needs its links, and gets the first ones.
        """
        return weights

    def common_weights(self, genomes: Tensor) -> Tensor:
        """The part of genomes [N, D] that holds the weights which every individual has."""
        return genomes

    @abstractmethod
    def first_weights(self, draws: Tensor) -> Tensor:
        """Turn draws [N, D] from N(0, 1) or U(-1, 1) into genomes, as `model.init` says."""

    def express(self, genomes: Tensor) -> tuple["Network", Tensor]:
        """The network and the weights [P, D'] that an engine plays for genomes [P, D]."""
        return self, self.blinded(genomes)

    @property
    def input_mask(self) -> Tensor:
        """1 for each value along an observation's last axis, but 0 for the hidden ones."""

        return torch.tensor(
            [i not in self.hidden_inputs for i in range(self.input_shape[-1])]
        ).float()

    @abstractmethod
    def blinded(self, genomes: Tensor) -> Tensor:
        """Genomes [P, D] that play as if the hidden inputs were 0, on any engine or elsewhere."""

    @abstractmethod
    def batched(self, genomes: Tensor) -> nn.Module:
        """The population as one module: observations [P, E, ...] -> logits [P, E, outputs].

        With memory [P, E, memory], it is called as `logits, memory = module(seen, memory)`.
        """

    @abstractmethod
    def plain(self, genome: Tensor) -> nn.Module:
        """One individual [D] as an ordinary module: observations [N, ...] -> logits."""

    @abstractmethod
    def genome(self, state_dict: Mapping[str, Tensor]) -> Tensor:
        """The genome [D] that holds a `plain` module's state_dict, or BadInput."""

    def genome_of(self, module: nn.Module) -> Tensor:
        """The module's weights as a genome [D].

        Refuse any other layers or code than `plain` has, since they would play differently.
        """
        plain = self.plain(self.with_weights(torch.zeros(1, self.size))[0])
        given, expected = _parts(module), _parts(plain)
        if len(given) != len(expected) or not all(map(isinstance, given, map(type, expected))):
            raise BadInput(f"the config's model is {_listed(expected)}, not {_listed(given)}")
        for theirs, ours in zip(given, expected, strict=True):
            if _runs_its_own_code(theirs, type(ours)):
                raise BadInput(
                    f"{type(theirs).__name__} has a `forward` or a hook of its own, which the "
                    "engines would not run"
                )
            if any(getattr(theirs, k, 0) != getattr(ours, k, 0) for k in _OPTIONS):
                raise BadInput(f"the config's model has {ours}, not {theirs}")
        try:
            return self.genome(module.state_dict()).cpu()
        except BadInput as error:
            raise BadInput(f"the module doesn't fit the config's model: {error}") from None

    def refresh(self) -> None:  # noqa: B027 - only a user's own has anything to do
        """Follow any change that a user has made to their module."""

    def check_size(self, cause: str) -> None:
        if self.size > MAX_PARAMETERS:
            raise BadInput(f"{cause} {self.size:,} parameters; the limit is {MAX_PARAMETERS:,}")


def check_like(state_dict: Mapping[str, Any], expected: Mapping[str, Tensor]) -> None:
    """Raise BadInput unless it has these keys, each with a tensor of that shape and kind."""
    if set(state_dict) != set(expected):
        raise BadInput(f"its state_dict should have the keys {', '.join(expected)}")
    for key, tensor in expected.items():
        if not isinstance(given := state_dict[key], Tensor) or given.shape != tensor.shape:
            raise BadInput(f"its {key} should be a tensor of shape {list(tensor.shape)}")
        if given.is_floating_point() != tensor.is_floating_point() or given.is_complex():
            kind = "floats" if tensor.is_floating_point() else "whole numbers"
            raise BadInput(f"its {key} is not an ordinary tensor of {kind}")


def _parts(module: nn.Module) -> list[nn.Module]:
    """It and all the modules in it, but for the one that only reads Gymnasium's observations."""
    parts = module.named_modules(remove_duplicate=False)
    return [m for name, m in parts if name != "read" or not _only_reads(m)]


def _only_reads(module: nn.Module) -> bool:
    kind = type(module)
    return kind in (nn.Identity, ReadObservations) and not _runs_its_own_code(module, kind)


def _listed(parts: list[nn.Module]) -> str:
    layers = parts[1:] if isinstance(parts[0], nn.Sequential) else parts
    return ", ".join(type(module).__name__ for module in layers)


def _runs_its_own_code(module: nn.Module, standard: type) -> bool:
    names = (name for name in ("forward", "__call__", "_conv_forward") if hasattr(standard, name))
    own = (getattr(getattr(module, n), "__func__", None) is not getattr(standard, n) for n in names)
    return bool(module._forward_hooks or module._forward_pre_hooks) or any(own)
