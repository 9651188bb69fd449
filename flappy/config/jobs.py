"""From settings to a checked config, for a new run. stored.py is for one that has been saved."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from flappy.config.compose import Composed, Settings, compose
from flappy.config.derived import outgrows_its_algorithm, with_automatic_values
from flappy.config.schema import Config
from flappy.config.unused import unused_keys
from flappy.config.yaml_files import RUN_DIR, SWEEP_DIR, SWEEP_SUBDIR, options
from flappy.errors import BadInput
from flappy.parsing.plain import flatten
from flappy.plugins import loading


class Job(NamedTuple):
    config: Config
    changes: Settings  # the user's own
    folders: dict[str, str]
    declares_a_sweep: bool = False
    notes: tuple[str, ...] = ()  # on where its defaults have come from

    @property
    def unused(self) -> dict[str, str]:
        """For each of the changes that does nothing in this config, a line that says why."""
        reasons = unused_keys(self.config)
        found = {k: reasons.get(k) or reasons.get(k.rpartition(".")[0]) for k in self.changes}
        return {key: f"{key} has no effect, since {why}" for key, why in found.items() if why}

    def single_config(self) -> Config:
        """The config, for a job that is no part of a sweep."""
        if self.declares_a_sweep:
            raise BadInput("these files declare a sweep, which is for `flappy train --multirun`")
        if unused := self.unused:
            raise BadInput(next(iter(unused.values())))
        # A file may name a folder for each way of running it.
        key = next(filter(self.folders.get, (SWEEP_DIR, SWEEP_SUBDIR)), None)
        if key and not self.folders[RUN_DIR]:
            raise BadInput(f"{key} needs --multirun; a single run takes {RUN_DIR}")
        return replace(self.config, run_dir=self.folders.get(RUN_DIR) or None)


def from_files(settings: Settings, config_dir: Path | None, number: int) -> Composed:
    composed = compose(settings, config_dir, number)
    trust(flatten(composed.data))
    return composed


def fresh(
    settings: Settings,
    config_dir: Path | None = None,
    number: int = 0,
    composing: Callable[[Settings, Path | None, int], Composed] = from_files,
) -> Job:
    """The job of a new run. `number` is its place in a sweep."""
    composed = with_automatic_values(composing(settings, config_dir, number), settings)
    if outgrows_its_algorithm(composed.data, settings):
        job = fresh(settings | {"algo": "pgpe_fine"}, config_dir, number, composing)
        note = "algo=pgpe_fine: the network has more parameters than cma_fine can take"
        return job._replace(notes=(*job.notes, note))
    return checked(composed, config_dir)


def checked(composed: Composed, config_dir: Path | None = None) -> Job:
    config = Config.parse(composed.data)
    for group in ("game", "algo"):
        name = composed.data[group].get("name")
        if _name_is_misleading(group, composed.data[group], composed.changes, config_dir):
            raise BadInput(
                f"{group}.name is only a label; to choose the {group}, set {group}={name}"
            )
    return Job(config, *composed[1:])


def _name_is_misleading(
    group: str, section: Settings, changes: Settings, config_dir: Path | None
) -> bool:
    """True for `game.name=snake`, which only sets a label, where `game=snake` was meant."""
    key, name, kind = f"{group}.name", str(section.get("name")), section["kind"]
    if kind == "own":
        return False
    if key in changes and name != changes.get(f"{group}.kind"):
        alone = not any(other.startswith(f"{group}.") for other in changes.keys() - {key})
        return alone or name.lower() in options(group, config_dir)
    # A user's algo file may keep the name of one of ours, but only if it is of that kind.
    if config_dir and group == "algo" and name in options(group):
        is_ours = options(group, config_dir)[name] == options(group)[name]
        return compose({group: name}, None if is_ours else config_dir).data[group]["kind"] != kind
    return False


def trust(settings: Settings) -> None:
    """Let environments import and open what the user's own settings name."""
    if isinstance(id := settings.get("game.id"), str) and ":" in id:
        loading.import_module(id.rpartition(":")[0])
    for key, value in settings.items():
        if key.startswith("game.kwargs."):
            loading.ALLOWED.update(loading.texts([value, key.split(".")[3:]]))
