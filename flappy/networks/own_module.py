"""Any `nn.Module` as the model. Its parameters are the genome, and `torch.func` batches it."""

import copy
import functools
import inspect
import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from flappy.errors import BadInput, blaming
from flappy.networks.graph.module import GraphModule
from flappy.networks.modules import check_like
from flappy.networks.network import MODELS, Model, Network
from flappy.networks.policies import Players, Population
from flappy.parsing.checked import own_code
from flappy.plugins.labels import Own
from flappy.system.draws import seeding_globals

_TRIAL = 3  # observations


@MODELS.register("own")
@dataclass(frozen=True)
class OwnModel(Model):
    code: Annotated[Own, own_code("model")]
    kwargs: dict[str, Any]

    @property
    def name(self) -> str:
        return self.code.name

    def network(self, input_shape: tuple[int, ...], outputs: int, shared: bool) -> Network:
        return OwnNetwork(self, input_shape, outputs, shared)


@dataclass(frozen=True, eq=False)
class OwnNetwork(Network):
    is_users_code = True
    __eq__, __hash__ = object.__eq__, object.__hash__  # equal settings may hold other modules

    def __post_init__(self) -> None:
        if not self.size:
            raise self.model.code.fault("has no parameters to evolve", self.template)
        super().__post_init__()
        self._memory_like  # noqa: B018 - tries it out

    @functools.cached_property
    def template(self) -> nn.Module:
        """The user's module, or what their class or function makes."""
        own, kwargs = self.model.code, self.model.kwargs
        with seeding_globals(0), own.running():
            if not isinstance(module := own.required(), nn.Module):
                module = module(self.one_input, self.row_outputs, **kwargs)
            elif kwargs:
                raise BadInput("model.kwargs is for a class or a function, and this is a module")
            if not isinstance(module, nn.Module):
                raise own.fault(f"must make an nn.Module, not a {type(module).__name__}")
            module = copy.deepcopy(module).to("cpu", torch.float32).eval()
            if any(map(nn.parameter.is_lazy, module.parameters())):  # a call gives them their sizes
                _first_step(module, torch.zeros(1, *self.one_input))
            return module

    def refresh(self) -> None:
        vars(self).pop("template", None)

    @functools.cached_property
    def _shapes(self) -> dict[str, torch.Size]:
        """Of the parameters that evolve. Frozen ones, and buffers, stay as they are."""
        return {k: v.shape for k, v in self.template.named_parameters() if v.requires_grad}

    @functools.cached_property
    def size(self) -> int:
        return sum(map(math.prod, self._shapes.values()))

    @functools.cached_property
    @torch.no_grad()
    def _memory_like(self) -> Any:
        """The memory that the module returns for a few episodes; None if it takes none."""
        own, module = self.model.code, copy.deepcopy(self.template)
        seen = torch.linspace(-1, 1, _TRIAL * self.inputs).view(_TRIAL, *self.one_input)
        wanted = [_TRIAL, self.row_outputs]
        with own.running():
            result, again = _first_step(module, seen), _first_step(module, seen)
        if not (isinstance(result, tuple) and len(result) == 2):
            raise own.fault("takes a memory, so it must return (logits, memory)", module)
        if isinstance(result[0], tuple):
            raise own.fault(
                "returns a tuple; for memory, name forward's 2nd argument `memory`", module
            )
        if (shape := list(getattr(result[0], "shape", []))) != wanted:
            given = f"for observations {list(seen.shape)}"
            raise own.fault(f"must return logits {wanted} {given}, not {shape}", module)
        if not torch.allclose(result[0], again[0], 0, 0, equal_nan=True):
            instead = "draw no random numbers, and keep what it remembers in an argument `memory`"
            raise own.fault(f"gives two results for the same observations; {instead}", module)
        if not _takes_memory(module):
            return None
        leaves, form = tree_flatten(result[1])
        if not leaves or any(getattr(t, "shape", ())[:1] != (_TRIAL,) for t in leaves):
            raise own.fault("must return a memory of tensors [N, ...], for N observations", module)
        with own.running():
            from_zeros, _ = module(seen, tree_unflatten([0 * t for t in leaves], form))
        if not torch.allclose(from_zeros, result[0], 1e-4, 1e-6):
            raise own.fault("must take a memory of None to mean zeros", module)
        return result[1]

    @property
    def memory(self) -> int:
        leaves = [] if self._memory_like is None else tree_leaves(self._memory_like)
        return self.rows * sum(t[0].numel() for t in leaves)

    @functools.cached_property
    def working_floats(self) -> int:
        """A guess, from the largest output of any part of it."""
        module, sizes = copy.deepcopy(self.template), [self.inputs]
        for part in module.modules():
            part.register_forward_hook(
                lambda _, given, out: sizes.append(tree_leaves(out)[0].numel())
            )
        with self.model.code.running():
            _first_step(module, torch.zeros(1, *self.one_input))
        return self.rows * 16 * max(sizes) + 2 * self.memory

    def named(self, genomes: Tensor) -> dict[str, Tensor]:
        """The parameters [..., *shape] within genomes [..., D]."""
        parts = genomes.split([*map(math.prod, self._shapes.values())], -1)
        named = zip(self._shapes.items(), parts, strict=True)
        return {name: part.view((*part.shape[:-1], *shape)) for (name, shape), part in named}

    @torch.no_grad()
    def check_it_can_choose(self) -> None:
        """Refuse one logit that is always above 0, as it is after a sigmoid."""

        with seeding_globals(0):
            genomes, seen = 0.5 * torch.randn(32, self.size), torch.randn(32, 4, *self.input_shape)
        if self.outputs == 1 and (Players(Population(self, genomes), 4)(seen) > 0).all():
            instead = "the sign chooses the action, so leave off a last sigmoid or softmax"
            raise self.model.code.fault(f"only gives logits above 0; {instead}", self.template)

    def with_inputs_hidden(self, genomes: Tensor) -> Tensor:
        return genomes  # which weights read an input is unknown, so `_copy` zeroes the input

    def batched(self, genomes: Tensor) -> nn.Module:
        return _Batched(self, genomes)

    def plain(self, genome: Tensor) -> nn.Module:
        module = self._copy()
        with torch.no_grad():
            for name, values in self.named(genome).items():
                module.get_parameter(name).copy_(values)
        return module

    def genome(self, state_dict: Mapping[str, Tensor]) -> Tensor:
        check_like(state_dict, expected := self.template.state_dict())
        every = self.template.named_parameters(remove_duplicate=False)
        for key in expected.keys() - {name for name, values in every if values.requires_grad}:
            if not torch.equal(state_dict[key].to(expected[key]), expected[key]):
                raise BadInput(f"its {key}, which doesn't evolve, differs from your model's")
        return torch.cat([state_dict[key].detach().flatten().float() for key in self._shapes])

    def check_module(self, module: nn.Module) -> None:
        """With its weights, the config's module must give the same results."""
        with blaming("the module doesn't fit the config's model"):
            plain = self.plain(self.genome(module.state_dict()).cpu())
        seen = torch.linspace(-3, 3, 16 * self.inputs).sin().view(16, *self.one_input)
        theirs, _ = _first_step(copy.deepcopy(module).to("cpu", torch.float32).eval(), seen)
        ours, _ = _first_step(plain, seen)
        if theirs.shape != ours.shape or not torch.allclose(theirs, ours, 1e-4, 1e-6):
            raise BadInput("the module computes something else than the config's model")

    def _copy(self) -> nn.Module:
        module = copy.deepcopy(self.template)
        if self.hidden_inputs:
            module.register_forward_pre_hook(functools.partial(_hiding, self.input_mask))
        return module

    def call(self, module: nn.Module, weights: dict, seen: Tensor, *memory: Tensor) -> Any:
        """One individual on N observations, with its memory as one tensor [N, M]."""
        if not memory:
            return torch.func.functional_call(module, weights, (seen,))
        logits, new = torch.func.functional_call(
            module, weights, (seen, self.plain_memory(*memory))
        )
        return logits, torch.cat([t.reshape(len(seen), -1) for t in tree_leaves(new)], 1).float()

    def plain_memory(self, memory: Tensor) -> Any:
        likes, form = tree_flatten(self._memory_like)
        parts = zip(memory.split([t[0].numel() for t in likes], 1), likes, strict=True)
        return tree_unflatten([p.reshape(-1, *t.shape[1:]).to(t.dtype) for p, t in parts], form)

    @functools.cached_property
    def vectorises(self) -> bool:
        """Whether `vmap` can run it. It can't run an `if` on a tensor, or torch's RNN layers."""
        weights, seen = self.named(torch.zeros(2, self.size)), torch.zeros(2, 1, *self.one_input)
        memory = [torch.zeros(2, 1, self.memory // self.rows)] if self.memory else []
        try:
            with warnings.catch_warnings(action="error"):  # that it would loop by itself
                torch.vmap(functools.partial(self.call, self._copy()))(weights, seen, *memory)
        except (RuntimeError, Warning):
            return False
        return True


def _takes_memory(module: nn.Module) -> bool:
    has_the_argument = "memory" in inspect.signature(module.forward).parameters
    return module.recurrent if isinstance(module, GraphModule) else has_the_argument


def _first_step(module: nn.Module, seen: Tensor) -> Any:
    """Its logits and its memory, at an episode's start."""
    return module(seen, None) if _takes_memory(module) else (module(seen), None)


def _hiding(mask: Tensor, module: nn.Module, given: tuple) -> tuple:
    return (given[0] * mask.to(given[0]), *given[1:])


class _Batched(nn.Module):
    def __init__(self, network: OwnNetwork, genomes: Tensor) -> None:
        super().__init__()
        self._network, self._weights = network, network.named(genomes)
        # A copy of its own, since a call swaps the weights of the module while it runs.
        self._call = functools.partial(network.call, network._copy().to(genomes.device))
        self._at_once = len(genomes) > 1 and network.vectorises

    @torch.no_grad()
    def forward(self, seen: Tensor, memory: Tensor | None = None) -> Any:
        (players, episodes), network = seen.shape[:2], self._network
        given = [seen.reshape(players, episodes * network.rows, *network.one_input)]
        if memory is not None:
            given.append(memory.reshape(*given[0].shape[:2], -1))
        with network.model.code.running():
            if self._at_once:
                results = tree_leaves(torch.vmap(self._call)(self._weights, *given))
            else:
                each = (self._one(player, given) for player in range(players))
                results = [torch.stack(parts) for parts in zip(*each, strict=True)]
        widths = zip(results, (network.outputs, network.memory), strict=False)
        results = [part.float().reshape(players, episodes, width) for part, width in widths]
        return results[0] if memory is None else tuple(results)

    def _one(self, player: int, given: list[Tensor]) -> list[Tensor]:
        weights = {name: values[player] for name, values in self._weights.items()}
        return tree_leaves(self._call(weights, *(part[player] for part in given)))
