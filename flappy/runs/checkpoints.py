"""champion.pt and last.pt. docs/runs.md describes the format."""

import io
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from flappy.config.schema import RANDOM, Config
from flappy.config.sections import AnyModel, Rival, Senses
from flappy.engines import PythonGame
from flappy.errors import BadInput, blaming, notify
from flappy.networks import Network, Population
from flappy.parsing.checked import Checked, parse
from flappy.parsing.plain import dump
from flappy.runs import pt_files
from flappy.runs.behaviour import Behaviour
from flappy.runs.report import Champion, Count, Record, Snapshot, Totals
from flappy.system import files

FORMAT = 1


@dataclass(frozen=True)
class EventsPosition(Checked):
    """How much of which TensorBoard file belongs to a checkpoint's generations."""

    file: str
    length: Count


class Last(NamedTuple):
    snapshot: Snapshot
    events: EventsPosition
    behaviour: Behaviour | None
    unsaved: tuple[str, ...]  # the user's parts that keep values which it lacks


def save_champion(path: Path, snapshot: Snapshot, behaviour: Behaviour) -> None:
    pt_files.save(_champion_content(snapshot) | {"behaviour": dump(behaviour)}, path)


def save_last(path: Path, snapshot: Snapshot, events: EventsPosition, behaviour: Behaviour) -> None:
    unsaved = [part.kind for part in snapshot.config.own_parts if part.keeps_unsaved_values]
    more = {"behaviour": dump(behaviour), "unsaved": unsaved}
    pt_files.save(_last_content(snapshot, events) | more, path)


def to_bytes(snapshot: Snapshot) -> bytes:
    """Pack a run for another rank."""
    buffer = io.BytesIO()
    torch.save(_last_content(snapshot, EventsPosition("", 0)), buffer)
    return buffer.getvalue()


def from_bytes(data: bytes) -> Snapshot:
    return _snapshot(torch.load(io.BytesIO(data), weights_only=True))


def _last_content(snapshot: Snapshot, events: EventsPosition) -> dict[str, Any]:
    strategy = {k: v() if callable(v) else v for k, v in snapshot.strategy.items()}
    strategy = {k: v.cpu() if isinstance(v, Tensor) else v for k, v in strategy.items()}
    training = {
        "totals": dump(snapshot.totals),
        "events": dump(events),
        "strategy": strategy,
        "objective": dict(snapshot.objective),
    }
    return {**_champion_content(snapshot), **training}


def _champion_content(snapshot: Snapshot) -> dict[str, Any]:
    config, champion = snapshot.config, snapshot.champion
    weights = champion and dict(config.network.plain(champion.genome).state_dict())
    return champion_content(config, weights) | {"validation": champion and dump(champion.record)}


def champion_content(config: Config, state_dict: Any) -> dict[str, Any]:
    content = {"format": FORMAT, "state_dict": state_dict, "config": dump(config)}
    if rival := config.rival:
        weights = dict(rival.network(config.game).plain(rival.genome).state_dict())
        parts = {"model": dump(rival.model), "senses": dump(rival.senses), "state_dict": weights}
        content["opponent"] = parts
    return content


def champion_in(content: Any, path: Path, check_rules: bool) -> tuple[Config, Population]:
    """Read either kind of checkpoint, and warn if the game has changed since it was saved."""
    with blaming(path):
        config = _config(content)
        if content["state_dict"] is None:
            raise BadInput("it has no champion yet: no generation had finished")
        genome, behaviour = _genome(content, config.network), _behaviour(content)
    check_rules &= not isinstance(config.game, PythonGame)  # its champion opens without it
    if check_rules and behaviour and behaviour.has_changed(config, genome):
        notify(f"{what_has_changed(config)} since {path} was saved; it plays by the new ones")
    return config, config.players(genome)


def what_has_changed(config: Config) -> str:
    """The start of a sentence, for when the stored behaviour no longer holds."""

    model = "your model or " if config.network.is_users_code else ""
    return f"{model}the rules of {config.game.name} have changed"


def load_last(path: Path) -> Last:
    with blaming(path):
        content = pt_files.load(path)
        snapshot = _snapshot(content)
        events = parse(EventsPosition, content.get("events"), "events")
        unsaved = parse(tuple[str, ...], content.get("unsaved", []), "unsaved")
        return Last(snapshot, events, _behaviour(content), unsaved if snapshot.champion else ())


def _behaviour(content: Mapping[str, Any]) -> Behaviour | None:
    return parse(Behaviour | None, content.get("behaviour"), "behaviour")


def _snapshot(content: Any) -> Snapshot:
    config = _config(content)
    if "strategy" not in content:
        raise BadInput("it holds a champion, not a run's population")
    totals = parse(Totals, content.get("totals"), "totals")
    champion = None
    if totals.generations:
        record = parse(Record, content.get("validation"), "validation")
        champion = Champion(_genome(content, config.network), record)
    strategy, objective = _section(content, "strategy"), _section(content, "objective")
    for name, value in (*strategy.items(), *objective.items()):
        _check_tensor(name, value, sys.maxsize)
    return Snapshot(config, totals, champion, strategy, objective)


def _config(content: Any) -> Config:
    whole = isinstance(content, Mapping) and {"state_dict", "config"} <= set(content)
    files.check_format(content.get("format") if whole else None, FORMAT, "checkpoint")
    try:
        config = Config.parse(content["config"])
    except BadInput as error:
        lost = "key game." in str(error)
        fix = " (if the game's class has lost that field, put it back)" if lost else ""
        raise BadInput(f"in its config, {error}{fix}") from None
    if config.against in (None, RANDOM):
        return config
    stored = _section(content, "opponent")
    model = parse(AnyModel, stored.get("model"), "opponent.model")
    rival = Rival(model, parse(Senses, stored.get("senses"), "opponent.senses"), torch.zeros(0))
    with blaming(f"its opponent, {config.against}"):
        genome = _genome(stored, rival.network(config.game))
    return replace(config, rival=rival._replace(genome=genome))


def _section(content: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    if not isinstance(content.get(key), Mapping):
        raise BadInput(f"its {key} is missing")
    return content[key]


def _genome(content: Mapping[str, Any], network: Network) -> Tensor:
    state_dict = _section(content, "state_dict")
    for name, value in state_dict.items():
        _check_tensor(name, value, network.size, only_floats=False)
    return network.genome(state_dict)


def _check_tensor(name: str, value: object, largest: int, only_floats: bool = True) -> None:
    if not isinstance(value, Tensor):
        return
    ordinary = value.layout == torch.strided and value.is_cpu and not value.is_nested
    if not ordinary or value.is_quantized or (only_floats and not value.is_floating_point()):
        raise BadInput(f"its {name} is not an ordinary tensor of floats")
    if value.numel() > min(largest, value.untyped_storage().nbytes()):
        raise BadInput(f"its {name} has the wrong shape for its config")
    if value.is_floating_point() and not value.float().isfinite().all():
        raise BadInput(f"its {name} holds NaN or infinity")
