"""What a kind of network is: a way from a genome, one row of D numbers, to a module."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from flappy.errors import BadInput, blaming
from flappy.networks.modules import check_like, check_same_layers
from flappy.networks.wiring import Wiring
from flappy.parsing.checked import Checked
from flappy.parsing.kinds import Kinds
from flappy.workers.unrolled import Unit

MAX_PARAMETERS = 1_000_000
MODELS = Kinds()

Width = Annotated[int, Field(ge=1, le=4096)]
Forward = Callable[[np.ndarray], np.ndarray]  # from [inputs] or [N, inputs] to the logits
Maps = list[tuple[str, list[np.ndarray]]]  # rows of matrices to draw, each row with its title


class Scale(NamedTuple):
    """A value in the game's units is `centre + spread * x`, where x is near ±1."""

    centre: Tensor
    spread: Tensor


@dataclass(frozen=True)
class FirstWeights(Checked):
    distribution: Literal["normal", "uniform"]
    scale: Annotated[float, Field(ge=0, le=1000)]
    zero_biases: bool


@dataclass(frozen=True)
class Model(Checked):
    """The `model` section of the config. Register a subclass with `@MODELS.register(KIND)`."""

    kind: str
    init: FirstWeights

    @property
    def name(self) -> str:
        return self.kind

    def network(self, input_shape: tuple[int, ...], outputs: int, shared: bool) -> "Network":
        raise NotImplementedError


@dataclass(frozen=True)
class Network:
    """A model's settings, together with the shapes that a game gives and takes.

    A kind writes `size`, `batched` and `plain`. The other members have defaults.
    """

    model: Any
    input_shape: tuple[int, ...]
    outputs: int
    shared: bool = False  # the input has a row for each output, and one network scores them all
    # The `senses` section: places along an observation's last axis, and a deviation.
    hidden_inputs: tuple[int, ...] = field(default=(), kw_only=True)
    noise: float = field(default=0.0, kw_only=True)

    grows: ClassVar[bool] = False  # whether a genome holds a shape too, and not only weights
    is_users_code: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.size > MAX_PARAMETERS:
            widths = [f"model.{k}" for k, v in vars(self.model).items() if isinstance(v, tuple)]
            raise BadInput(
                f"{' and '.join(widths) or 'the model'} would give {self.size:,} parameters for "
                f"{self.inputs:,} inputs; the limit is {MAX_PARAMETERS:,}"
            )

    @property
    def size(self) -> int:
        """D, the length of a genome."""
        raise NotImplementedError

    def batched(self, genomes: Tensor) -> nn.Module:
        """The population as one module: observations [P, E, ...] -> logits [P, E, outputs].

        With memory [P, E, memory], it is called as `logits, memory = module(seen, memory)`.
        Snake shows a row for each action, and the network scores each row by itself. So reshape
        the observations to [P, E * rows, inputs], and give `row_outputs` numbers for each.
        """
        raise NotImplementedError

    def plain(self, genome: Tensor) -> nn.Module:
        """One individual [D] as an ordinary module: observations [N, *one_input] -> logits.

        Its parameters are copies of the genes, and its state_dict is what a checkpoint holds.
        """
        raise NotImplementedError

    # Its shapes.

    @property
    def rows(self) -> int:
        """How many times the network runs for one decision."""
        return self.outputs if self.shared else 1

    @property
    def inputs(self) -> int:
        """How many values it takes each time."""
        return math.prod(self.input_shape) // self.rows

    @property
    def row_outputs(self) -> int:
        """How many it gives each time."""
        return self.outputs // self.rows

    @property
    def one_input(self) -> tuple[int, ...]:
        """The shape in which the plain module takes its inputs."""
        return self.input_shape[1:] if self.shared else self.input_shape

    @property
    def memory(self) -> int:
        """How many numbers it remembers from one step of an episode to the next."""
        return 0

    def plain_memory(self, memory: Tensor) -> Any:
        """A memory [N, M] in the form that the plain module takes."""
        return memory

    @property
    def working_floats(self) -> int:
        """About how many floats one decision keeps in the computer's memory."""
        return self.rows * self.size

    def architecture(self, genome: Tensor) -> str:
        """Its shape in a few characters, such as 5-8-1."""
        return self.model.name

    def parameters(self, genome: Tensor) -> int:
        """Count the weights and biases of a genome [D]."""
        return self.size

    def unused_keys(self) -> dict[str, str]:
        """Its keys of the `model` section that have no effect, and why."""
        return {}

    @property
    def to_learn_more(self) -> str:
        """Advice for a run that has stalled, if this network can express only little."""
        return ""

    # Its genome.

    def genome(self, state_dict: Mapping[str, Tensor]) -> Tensor:
        """The genome [D] that holds a plain module's state_dict, or BadInput."""
        places = self._numbered().state_dict()
        check_like(state_dict, places)
        genome = torch.zeros(self.size)
        for key, genes in places.items():
            genome[genes.long()] = state_dict[key].detach().float().cpu()
        return genome

    def _numbered(self) -> nn.Module:
        """A plain module in which each weight is its own place in the genome."""
        return self.plain(torch.arange(self.size, dtype=torch.float32))

    def genome_of_module(self, module: nn.Module) -> Tensor:
        """A user's module as a genome [D], or BadInput if that would play differently."""
        self.check_module(module)
        with blaming("the module doesn't fit the config's model"):
            return self.genome(module.state_dict()).cpu()

    def check_module(self, module: nn.Module) -> None:
        check_same_layers(module, self.plain(self.with_weights(torch.zeros(1, self.size))[0]))

    @functools.cached_property
    def bias_genes(self) -> list[int]:
        """The places of the parameters that have "bias" in their names."""
        named = self._numbered().named_parameters()
        biases = [p for name, p in named if p.requires_grad and "bias" in name.rpartition(".")[2]]
        return sorted(int(gene) for genes in biases for gene in genes.flatten().tolist())

    def first_weights(self, draws: Tensor) -> Tensor:
        """Turn draws [N, D] from N(0, 1) or U(-1, 1) into genomes, as `model.init` says."""
        genomes = draws.mul_(self.model.init.scale)
        if self.model.init.zero_biases:
            genomes[:, self.bias_genes] = 0
        return genomes

    def with_weights(self, weights: Tensor) -> Tensor:
        """Valid genomes [N, D] whose weights are taken from these numbers [N, D]."""
        return weights

    def common_weights(self, genomes: Tensor) -> Tensor:
        """The part of genomes [N, D] that holds the weights which every individual has."""
        return genomes

    def express(self, genomes: Tensor) -> tuple["Network", Tensor]:
        """The network and the weights [P, D'] that an engine plays for genomes [P, D]."""
        return self, self.with_inputs_hidden(genomes)

    # What `senses.hide` and `normalise` need.

    @property
    def input_mask(self) -> Tensor:
        """1 for each value along an observation's last axis, but 0 for the hidden ones."""
        shown = [i not in self.hidden_inputs for i in range(self.input_shape[-1])]
        return torch.tensor(shown).float()

    def with_inputs_hidden(self, genomes: Tensor) -> Tensor:
        """Genomes [P, D] that play as if the hidden inputs were 0, on any engine or elsewhere."""
        if self.hidden_inputs:
            raise BadInput(f"senses.hide needs `with_inputs_hidden` in model={self.model.name}")
        return genomes

    @property
    def can_fold(self) -> bool:
        return type(self).folded is not Network.folded

    def folded(self, genomes: Tensor, inputs: Scale, outputs: Scale | None) -> Tensor:
        """Genomes [P, D] for inputs and outputs near ±1, as genomes for the game's own units."""
        raise NotImplementedError

    def for_each_input(self, scale: Scale, count: int) -> Scale:
        """Repeat the scale of each value, or of each channel of a picture, for so many inputs."""
        copies = Tensor.repeat_interleave if len(self.input_shape) == 3 else Tensor.repeat
        return Scale(*(copies(values, count // len(values)) for values in scale))

    # Its drawing: nodes and links if it has a wiring, and otherwise maps.

    def wiring(self, genome: Tensor) -> Wiring | None:
        return None

    def weight_maps(self, genome: Tensor, output_names: list[str]) -> Maps:
        """By default, each parameter that evolves."""
        rows: Maps = []
        for name, values in self.plain(genome).named_parameters():
            array = np.atleast_2d(values.detach().numpy())
            maps = list(array[:, 0]) if array.ndim == 4 else [array.reshape(len(array), -1)]
            if values.requires_grad:
                rows.append((f"{name} {list(values.shape)}", maps))
        return rows

    def hidden_values(self, genome: Tensor, seen: Tensor, memory: Tensor) -> list[Tensor]:
        """What each hidden layer holds, [N * rows, ...], for N observations and memories [N, M]."""
        return []

    # Shortcuts and checks that only some kinds have.

    def in_numpy(self) -> Callable[[np.ndarray], Forward] | None:
        """A function from a genome to one episode's `Forward`, in NumPy alone, for the workers."""
        return None

    def in_python(self) -> Callable[[np.ndarray], list[Unit] | None] | None:
        """The same for a `Function`: from a genome to its units, unless NumPy would be quicker."""
        return None

    @property
    def summed_window(self) -> int | None:
        """If its logit is a sum over all the square windows of a picture, their side."""
        return None

    def tie_margin(self, genome: Tensor) -> float | None:
        """For proofs: twice a bound on a logit's rounding error, for inputs within ±1."""
        return None

    def check_it_can_choose(self) -> None:
        """Raise BadInput if no weights could make it choose between a game's actions."""

    def refresh(self) -> None:
        """Follow any change that a user has made to its code."""
