"""A champion as an ONNX file, which programs in most languages can run, for any batch size.

observations [N, ...]  ->  logits [N, outputs]
and for a network with memory:  memory [N, M]  ->  next_memory [N, M], with zeros at the start
and for a game with legal moves, a further input:  legal [N, choices], of bools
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
from flappy.engines import PythonGame
from flappy.errors import BadInput
from flappy.games import Game
from flappy.plugins.lines import defined_at
from flappy.system import files
from flappy.workers.legal import LARGEST, only_legal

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
        for theirs, ours in zip(found, module(**given), strict=True):
            rounding = 1e-3 * (1 + float(ours.where(ours.abs() < LARGEST / 4, 0).abs().max()))
            if theirs.shape != ours.shape or not np.allclose(theirs, ours.numpy(), 0, rounding):
                raise BadInput(f"as ONNX, the model gives other results for a batch of {count}")
    files.write(path, content)
    return {
        end.name: ["N", *end.shape[1:]] for end in (*session.get_inputs(), *session.get_outputs())
    }


def rule(game: Game) -> str:
    """How this game's champion chooses an action from its logits."""
    legal = "give `legal` a bool for each choice, and then " if game.masked_choices else ""
    return legal + (game.rule if isinstance(game, PythonGame) and game.rule else _rule(game))


def _rule(game: Game) -> str:
    if getattr(game.act, "__func__", None) is not Game.act:
        where = defined_at(game.act)
        if summary := (game.act.__doc__ or "").partition("\n")[0].rstrip("."):
            where += f" ({summary})"
        return (
            f"{game.name} chooses the action in its own `act`, at {where}. That is not in the "
            "ONNX file, so pass the logits through the same rule"
        )
    if game.action_bounds:
        return f"the actions ({', '.join(game.actions)}) are the logits, clipped to their bounds"
    if game.logits == 1:
        first, second = game.actions[0], game.actions[-1]
        return f"the action is {second} if the logit is above 0, and else {first}"
    return f"the action is the one with the highest logit, of {', '.join(game.actions)}"


class _Exported(nn.Module):
    """The champion with one tensor for the observations, and one for any memory."""

    def __init__(self, config: Config, genome: Tensor) -> None:
        super().__init__()
        self._network, self.champion = config.network, config.network.plain(genome)
        self._shape, self.read = config.network.input_shape, nn.Sequential()
        if isinstance(config.game, PythonGame):
            self._shape, reader = config.game.exported_input()
            self.read.append(reader)
        self._memory, self._choices = 0, config.game.masked_choices
        if self._network.memory:  # a graph's depends on its genome
            _, memory = self.champion(torch.zeros(1, *self._network.one_input), None)
            self._memory = self._network.rows * sum(part.numel() for part in tree_leaves(memory))

    def examples(self, count: int) -> dict[str, Tensor]:
        generator = torch.Generator().manual_seed(count)
        given = {"observations": torch.rand(count, *self._shape, generator=generator)}
        if self._memory:
            given["memory"] = torch.rand(count, self._memory, generator=generator)
        if self._choices:
            given["legal"] = torch.rand(count, sum(self._choices), generator=generator) < 0.7
        return given

    def forward(
        self, observations: Tensor, memory: Tensor | None = None, legal: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        logits, *rest = self._outputs(observations, memory)
        return logits if legal is None else only_legal(torch, logits, legal, self._choices), *rest

    def _outputs(self, observations: Tensor, memory: Tensor | None) -> tuple[Tensor, ...]:
        network, count = self._network, observations.shape[0]
        seen = self.read(observations).reshape(-1, *network.one_input)
        if memory is None:
            return (self.champion(seen).reshape(count, -1),)
        before = network.plain_memory(memory.reshape(-1, self._memory // network.rows))
        logits, after = self.champion(seen, before)
        joined = torch.cat([part.reshape(part.shape[0], -1) for part in tree_leaves(after)], 1)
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
                (),
                kwargs=given,
                input_names=list(given),
                output_names=["logits", "next_memory"][: 1 + ("memory" in given)],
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
