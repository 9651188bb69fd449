"""Checking that a module, or its state_dict, is one of a network's own."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from flappy.errors import BadInput
from flappy.plugins.lines import is_the_users

_OPTIONS = ("stride", "padding", "dilation", "groups", "nonlinearity", "recurrent")


class Reader(nn.Module):
    """A front for a plain module, which only converts the observations, and has no weights."""

    def as_hook(self, module: nn.Module, given: tuple) -> tuple:
        return (self(given[0]), *given[1:])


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


def check_same_layers(module: nn.Module, plain: nn.Module) -> None:
    """Raise BadInput if it has other layers or code than `plain`, and so would play differently."""
    given, expected = _parts(module), _parts(plain)
    if len(given) != len(expected) or not all(map(isinstance, given, map(type, expected))):
        raise BadInput(f"the config's model is {_listed(expected)}, not {_listed(given)}")
    for theirs, ours in zip(given, expected, strict=True):
        if _overrides(theirs, type(ours)) or _has_hooks(theirs):
            raise BadInput(
                f"{type(theirs).__name__} has a `forward` or a hook of its own, which the "
                "engines would not run"
            )
        if any(getattr(theirs, key, None) != getattr(ours, key, None) for key in _OPTIONS):
            raise BadInput(f"the config's model has {ours}, not {theirs}")


def _parts(module: nn.Module) -> list[nn.Module]:
    """It and all the modules in it, but for a Reader of ours."""
    parts = module.named_modules(remove_duplicate=False)
    return [part for _, part in parts if not _only_reads(part)]


def _only_reads(part: object) -> bool:
    if not isinstance(part, Reader) or is_the_users(type(part).__module__):
        return False
    return not (_overrides(part, type(part)) or _has_hooks(part))


def _listed(parts: list[nn.Module]) -> str:
    layers = parts[1:] if isinstance(parts[0], nn.Sequential) else parts
    return ", ".join(type(module).__name__ for module in layers)


def _overrides(module: nn.Module, standard: type) -> bool:
    return any(
        getattr(getattr(module, name), "__func__", None) is not getattr(standard, name)
        for name in ("forward", "__call__", "_conv_forward")
        if hasattr(standard, name)
    )


def _has_hooks(module: nn.Module) -> bool:
    hooks = [*module._forward_hooks.values(), *module._forward_pre_hooks.values()]
    return not all(_only_reads(getattr(hook, "__self__", None)) for hook in hooks)
