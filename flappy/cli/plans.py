"""From one job's settings to a checked config: fresh, warm-started or resumed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from flappy.cli.overrides import RUN_DIR, Composer, Setting
from flappy.config import RESUMABLE, Config
from flappy.errors import BadInput
from flappy.runs import checkpoints, folder
from flappy.runs.report import Snapshot
from flappy.settings import GROUPS, changed, dump, flatten


class Fresh(NamedTuple):
    config: Config
    start: Tensor | None
    folders: dict[str, str]


def fresh(composer: Composer, settings: Sequence[Setting], job: int) -> Fresh:
    source = value_of(settings, "init_from")
    if source is None:
        data, folders = composer.compose(settings, job)
        for key in ("resume", "init_from"):
            if data.get(key) is not None:
                raise BadInput(f"{key} belongs on the command line, not in a config file")
        data.pop("resume")
        return Fresh(Config.parse(data), None, folders)

    stored, champion = checkpoints.load_champion(folder.find_champion(source))
    inherited = [s for s in settings if s.key.startswith(("game.", "model."))]
    own = [s for s in settings if s not in inherited]
    names_a_game = value_of(settings, "game") or value_of(settings, "experiment")
    if not names_a_game and stored.game.name in composer.options("game"):
        own.append(Setting("game", stored.game.name, f"game={stored.game.name}"))  # its defaults
    data, folders = composer.compose(own, job)
    data.pop("resume")
    if value_of(settings, "model") and data["model"].get("kind") != stored.model.kind:
        raise BadInput(f"model can't be changed with init_from: {source} is {stored.model.kind}")
    data["model"], game = dump(stored.model), dump(stored.game)
    if names_a_game:
        if data["game"].get("kind") != stored.game.kind:
            raise BadInput(f"game can't be changed with init_from: {source} plays {game['name']}")
        seen = {key: game[key] for key in stored.game.observation_keys if key in game}
        game = data["game"] | seen
    config = Config.parse(changed({**data, "game": game}, {s.key: s.value for s in inherited}))
    check_same_network(stored, config, f"with init_from: the network comes from {source}")
    return Fresh(config, champion.genomes[0], folders)


def check_same_network(stored: Config, config: Config, why: str) -> None:
    keys = [key for key in _differences(stored, config) if key.startswith(("game.", "model."))]
    culprits = [key for key in keys if key.startswith("model.") and ".init." not in key]
    if config.network.input_shape != stored.network.input_shape:
        culprits += [k for k in keys if k[len("game.") :] in stored.game.observation_keys] or keys
    if culprits:
        raise BadInput(f"{culprits[0]} can't be changed {why}")


def resumed(composer: Composer, settings: Sequence[Setting], stored: Snapshot, run: Path) -> Config:
    """The checkpoint's config with the safe changes applied. Repeating a value is no change."""
    old = flatten(dump(stored.config))
    wanted = _values_of_groups(composer, [s for s in settings if s.key in GROUPS], old)
    for key, value, _ in settings:
        if key == RUN_DIR and folder.expand(value).resolve() != run.resolve():
            raise _unchangeable(key, run)
        if key not in GROUPS and key != "resume" and not key.startswith("hydra."):
            wanted[key] = value
    if wanted.get("max_steps") == "auto":
        wanted["max_steps"] = stored.config.game.default_max_steps
    config = Config.parse(changed(dump(stored.config.portable()), wanted))
    for key in _differences(stored.config, config):
        if key not in RESUMABLE:
            raise _unchangeable(key, old[key])
    if config.generations < stored.totals.generations:
        raise BadInput(
            f"generations={config.generations} is the total to reach, and {run} has already "
            f"played {stored.totals.generations}"
        )
    return config


def _values_of_groups(composer: Composer, groups: list[Setting], old: dict) -> dict[str, Any]:
    """What these choices change in the defaults. A choice other than the run's is refused."""
    if not groups:
        return {}
    chosen, default = (flatten(composer.compose(these).data) for these in (groups, []))
    values = {key: value for key, value in chosen.items() if default.get(key, ...) != value}
    identities = {"game": "game.name", "model": "model.kind", "algo": "algo.name"}
    for group, key in identities.items():
        if (value_of(groups, group) or key in values) and chosen[key] != old[key]:
            raise _unchangeable(group, old[key])
    return values


def _differences(old: Config, new: Config) -> list[str]:
    before, after = flatten(dump(old)), flatten(dump(new))
    return [key for key in before if before[key] != after.get(key)]


def _unchangeable(key: str, value: object) -> BadInput:
    return BadInput(
        f"{key} can't be changed on resume (the run has {'null' if value is None else value}); "
        "init_from= starts a new run from its champion"
    )


def value_of(settings: Sequence[Setting], key: str) -> Any:
    return {setting.key: setting.value for setting in settings}.get(key)
