"""Hydra's own launchers and sweepers, such as joblib, submitit and Optuna, around our jobs."""

import copy
import io
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import setup_globals
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from flappy.config.compose import declares_a_sweep, load, one_line_errors
from flappy.config.yaml_files import DIRECTION, GROUPS, check_direction, is_sweep_key, options
from flappy.errors import BadInput
from flappy.system.machine import default_threads

Task = Callable[[int, list[str]], float]  # from a job's number and its swept key=value words
_PACKAGES = {"joblib": "joblib", "submitit_local": "submitit", "submitit_slurm": "submitit"}


@dataclass(frozen=True)
class Sweep:
    """What the command line and the config files say about several jobs."""

    words: list[str]  # the jobs' key=value words, with those that a file declares
    multirun: bool
    config: DictConfig | None = None  # Hydra's, if a plugin is chosen

    @staticmethod
    def of(words: Sequence[str], multirun: bool, config_dir: Path | None) -> "Sweep":
        given = {word.partition("=")[0].lstrip("+~"): word.partition("=")[2] for word in words}
        hydras = [word for word in words if is_sweep_key(word.partition("=")[0].lstrip("+~"))]
        groups = {g: given[g] for g in GROUPS if given.get(g) in options(g, config_dir)}
        if not (hydras or config_dir) or ("resume" in given and not hydras):
            return Sweep(list(words), multirun)
        for key, value in given.items():
            check_direction(key, value)
        try:
            with one_line_errors():
                config = load(groups, config_dir, hydras)
        except BadInput as error:
            raise _missing_plugin(error) from None
        multirun = multirun or config.hydra.mode == RunMode.MULTIRUN
        if (hydras or declares_a_sweep(config)) and not multirun:
            raise BadInput("a launcher, a sweeper or its params need --multirun")
        declared = OmegaConf.to_container(config.hydra.sweeper.get("params") or OmegaConf.create())
        assert isinstance(declared, dict)
        own = [f"{k!s}={v}" for k, v in declared.items() if str(k).lstrip("+") not in given]
        with open_dict(config):
            config.hydra.sweeper.params = None
        sweep = Sweep([*own, *(word for word in words if word not in hydras)], multirun, config)
        has_a_plugin = sweep.launcher != "basic" or sweep.searches
        return sweep if has_a_plugin else Sweep(sweep.words, multirun)

    @property
    def launcher(self) -> str:
        return self.config.hydra.runtime.choices["hydra/launcher"] if self.config else "basic"

    @property
    def searches(self) -> bool:
        """Whether a sweeper chooses the jobs as it goes, in place of a grid."""

        return bool(
            self.config and not self.config.hydra.sweeper._target_.endswith(".BasicSweeper")
        )

    @property
    def runs_here(self) -> bool:
        """Whether the jobs run on this machine, and not on a cluster's nodes."""

        ours = (".BasicLauncher", ".JoblibLauncher", ".LocalLauncher")
        return not self.config or self.config.hydra.launcher._target_.endswith(ours)

    def threads(self, jobs: int | None) -> int | None:
        """Each job's share of this machine's cores; None if the jobs run elsewhere."""

        assert self.config
        launcher, cores = self.config.hydra.launcher, default_threads()
        at_once = jobs or self.config.hydra.sweeper.get("n_jobs", 1)
        if launcher._target_.endswith(".JoblibLauncher"):
            wanted = launcher.n_jobs or 1
            at_once = min(at_once, wanted if wanted > 0 else max(1, cores + 1 + wanted))
        elif not launcher._target_.endswith(".LocalLauncher"):
            return None
        return max(1, cores // at_once)

    def launch(self, task: Task, root: Path, jobs: list[list[str]]) -> list[float]:
        """Run these jobs, and return their results. A failure is raised once all have ended."""

        with one_line_errors():
            launcher = Plugins.instance().instantiate_launcher(**self._parts(task, root))
        results = launcher.launch(jobs, initial_job_idx=0)
        with redirect_stderr(io.StringIO()):  # where Hydra would repeat the error
            return [result.return_value for result in results]

    def search(self, task: Task, root: Path, swept: list[str]) -> None:
        with one_line_errors():
            Plugins.instance().instantiate_sweeper(**self._parts(task, root)).sweep(swept)

    def _parts(self, task: Task, root: Path) -> dict[str, Any]:
        """Hydra is to write nothing in a job's folder, and to stay in the working directory."""

        assert self.config
        config, place = OmegaConf.masked_copy(self.config, ["hydra"]), str(root.resolve())
        values: dict[str, Any] = {"sweep.dir": place.replace("${", "\\${"), "sweep.subdir": "."}
        values |= {"output_subdir": None, "job.chdir": False, "job.name": "flappy"}
        for key, value in values.items():
            OmegaConf.update(config, f"hydra.{key}", value)
        config.hydra.job_logging = {"version": 1, "root": None, "disable_existing_loggers": False}
        if "direction" in config.hydra.sweeper:
            OmegaConf.update(config, DIRECTION, "maximize")
        setup_globals()
        ours: Any = _AsGiven()
        context = HydraContext(config_loader=ours, callbacks=ours)
        return {"hydra_context": context, "task_function": _Job(task), "config": config}


class _AsGiven:
    """Hydra's loader and callbacks. They only carry a job's words, as it composes by itself."""

    def load_sweep_config(self, config: DictConfig, words: list[str]) -> DictConfig:
        config = copy.deepcopy(config)
        config.hydra.overrides.task = [word.replace("${", "\\${") for word in words]
        return config

    def on_job_start(self, **_: Any) -> None:
        pass

    on_job_end = on_job_start


@dataclass(frozen=True)
class _Job:
    task: Task

    def __call__(self, config: DictConfig) -> float:
        hydra = HydraConfig.get()
        return self.task(int(hydra.job.num), list(hydra.overrides.task))


def _missing_plugin(error: BadInput) -> BadInput:
    packages = {f"hydra/launcher/{k}": f"hydra-{v}-launcher" for k, v in _PACKAGES.items()}
    for name, package in (packages | {"hydra/sweeper/optuna": "hydra-optuna-sweeper"}).items():
        if f"'{name}'" in str(error):
            return BadInput(f"{name} needs its plugin: pip install {package}")
    return error
