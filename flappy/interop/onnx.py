"""A champion as an ONNX file, which programs in most languages can run, for any batch size.

observations [N, ...]  ->  logits [N, outputs]
and for a network with memory:  memory [N, M]  ->  next_memory [N, M], with zeros at the start
"""

import importlib.util
import io
import logging
import warnings
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from flappy.config.schema import Config
from flappy.errors import BadInput
from flappy.games import Game
from flappy.gymnasium.environment import Environment
from flappy.interop.champions import module_for
from flappy.networks.graph.graph import GraphNetwork
from flappy.networks.own_module import OwnNetwork
from flappy.plugins.lines import defined_at
from flappy.system import files

_MARK = "an ONNX file by flappy export"
_PACKAGES = ("onnx", "onnxscript", "onnxruntime")
_TRACED, _CHECKED = 3, (1, 64)  # batch sizes


def write(config: Config, genome: Tensor, path: Path) -> dict[str, list]:
    """Export, check the result in onnxruntime, and save it. Returns its shapes by name."""

    files.check_destination(path, ".onnx", mark=_MARK)
    if missing := [name for name in _PACKAGES if not importlib.util.find_spec(name)]:
        raise BadInput(f"ONNX needs the onnx extra: pip install {' '.join(missing)}")
    import onnxruntime

    module = _Exported(config, genome).eval().requires_grad_(False)
    model = _converted(module)
    model.doc_string = _MARK
    content = model.SerializeToString()
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    for count in _CHECKED:
        given = module.examples(count)
        found = session.run(None, {name: values.numpy() for name, values in given.items()})
        for theirs, ours in zip(found, module(*given.values()), strict=True):
            rounding = 1e-3 * (1 + float(ours.abs().max()))
            if theirs.shape != ours.shape or not np.allclose(theirs, ours.numpy(), 0, rounding):
                raise BadInput(f"as ONNX, the model gives other results for a batch of {count}")
    files.write(path, content)
    return {
        end.name: ["N", *end.shape[1:]] for end in (*session.get_inputs(), *session.get_outputs())
    }


def rule(game: Game) -> str:
    """How this game's champion chooses an action from its logits."""

    if getattr(game.act, "__func__", None) is not Game.act:
        said = (game.act.__doc__ or "").partition("\n")[0].rstrip(".")
        return (
            f"{game.name} chooses the action in its own `act`, at {defined_at(game.act)}"
            f"{f' ({said})' if said else ''}. That is not in the ONNX file, so pass the logits "
            "through the same rule"
        )
    if game.action_bounds:
        return f"the actions ({', '.join(game.actions)}) are the logits, clipped to their bounds"
    if game.logits == 1:
        return (
            f"the action is {game.actions[1]} if the logit is above 0, and else {game.actions[0]}"
        )
    return f"the action is the one with the highest logit, of {', '.join(game.actions)}"


class _Exported(nn.Module):
    """The champion with tensors alone going in and out."""

    def __init__(self, config: Config, genome: Tensor) -> None:
        super().__init__()
        network, game = config.network, config.game
        self._network, self.champion = network, module_for(config, genome)
        self._shape, self._memory = network.input_shape, network.memory
        if isinstance(network, GraphNetwork) and network.memory:
            nodes = int(network.graphs(genome[None]).nodes[0])
            self._memory = network.rows * nodes + network.outputs
        if isinstance(game, Environment):
            (first, *others), plain = game.spaces.parts, game.spaces.parts[0].first_choice is None
            if plain and not (others or first.path):  # one Box; anything else comes flattened
                self._shape = first.shape
        first_layer = next(self.champion.children(), None)
        self._flattens = isinstance(first_layer, nn.Linear) and not isinstance(network, OwnNetwork)

    def examples(self, count: int) -> dict[str, Tensor]:
        generator = torch.Generator().manual_seed(count)
        shapes = {"observations": self._shape, "memory": (self._memory,)}
        return {
            k: torch.rand(count, *s, generator=generator) for k, s in shapes.items() if s != (0,)
        }

    def forward(self, observations: Tensor, memory: Tensor | None = None) -> tuple[Tensor, ...]:
        network, count = self._network, observations.shape[0]
        if self._flattens:
            observations = observations.reshape(-1, network.inputs)
        elif isinstance(network, OwnNetwork) and network.shared:
            observations = observations.flatten(0, 1)
        if memory is None:
            return (self.champion(observations).reshape(count, -1),)
        given: Any = memory
        if isinstance(network, OwnNetwork):
            given = network.unpacked(memory.reshape(-1, network.memory // network.rows))
        logits, new = self.champion(observations, given)
        joined = torch.cat([part.reshape(part.shape[0], -1) for part in tree_leaves(new)], 1)
        return logits.reshape(count, -1), joined.reshape(count, -1)


def _converted(module: _Exported) -> Any:
    # With no upper bound, torch 2.6 can't slice the batch, and fixes its size.
    given, batch = module.examples(_TRACED), torch.export.Dim("N", max=2**31)
    quiet, level = io.StringIO(), logging.root.manager.disable
    logging.disable()  # the exporter has much to say about libraries that we don't use
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            redirect_stdout(quiet),
            redirect_stderr(quiet),
        ):
            program = torch.onnx.export(
                module,
                tuple(given.values()),
                input_names=list(given),
                output_names=["logits", "next_memory"][: len(given)],
                dynamic_shapes={name: {0: batch} for name in given},
                dynamo=True,
            )
    except torch.onnx.OnnxExporterError as error:
        said = str(error.__cause__ or error).strip().partition("\n")[0]
        raise BadInput(f"torch can't export this model to ONNX: {said[:300]}") from error
    finally:
        logging.disable(level)
    assert program
    model = program.model_proto
    for part in (model.graph, *model.graph.node):  # its notes name files on this machine
        part.ClearField("metadata_props")
    return model
