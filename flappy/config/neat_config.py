"""`neat_config=FILE`: a neat-python config file as our settings, as docs/porting.md lists."""

import configparser
import math
from pathlib import Path
from typing import Any, NamedTuple

from flappy.config.compose import Settings
from flappy.errors import BadInput, blaming, notify
from flappy.evolution.neat.species import MOST_SPECIES
from flappy.evolution.strategy import SIGMA_RANGE
from flappy.networks import Network
from flappy.parsing.checked import Share, parse
from flappy.workers.formulas import FORMULAS

_LONGEST = 2**20  # bytes
_ACTIVATIONS = {name: name for name in FORMULAS} | {
    "sigmoid": "steep_sigmoid",
    "tanh": "steep_tanh",
    "identity": "linear",
    "none": "random",
    "random": "random",
}
# Keys that we have no setting for, with the values at which that makes no difference.
_HARMLESS: dict[str, tuple] = {
    "fitness_criterion": ("max",),
    "enabled_default": (True, "on"),
    "aggregation_default": ("sum",),
    "response_init_mean": (1,),
    "structural_mutation_surer": ("default", False),
    **dict.fromkeys(
        (
            "response_init_stdev",
            "response_mutate_rate",
            "aggregation_mutate_rate",
            "single_structural_mutation",
            "enabled_rate_to_true_add",
            "enabled_rate_to_false_add",
        ),
        (0,),
    ),
}
# And those that matter only together with one of them. The best species never dies out here.
_PASSED_OVER = (
    *("reset_on_extinction", "aggregation_options", "response_init_type", "response_mutate_power"),
    *("response_replace_rate", "response_max_value", "response_min_value", "time_constant_"),
)


class Converted(NamedTuple):
    settings: Settings
    path: Path
    sizes: tuple[int | None, int | None]  # its num_inputs and num_outputs
    left_out: list[str]

    def report(self, network: Network, is_a_function: bool) -> None:
        """Name what had no equivalent. A Function's sizes are stated twice, and must agree."""
        left_out, ours = list(self.left_out), (network.inputs, network.row_outputs)
        for key, given, own in zip(("num_inputs", "num_outputs"), self.sizes, ours, strict=True):
            if given not in (None, own):
                if is_a_function:
                    raise BadInput(f"{self.path}: {key} is {given}, but the Function has {own}")
                left_out.append(f"{key} = {given} (this game has {own})")
        if left_out:
            notify(
                f"{self.path}: these have no equivalent, and are left out: {', '.join(left_out)}"
            )


class _File:
    """Its values by key, whichever section they are in. Those that are never taken are left."""

    def __init__(self, path: Path) -> None:
        if not path.is_file() or path.stat().st_size > _LONGEST:
            raise BadInput("too large for a config file" if path.is_file() else "no such file")
        if "\0" in (text := path.read_text("utf-8-sig", "replace")):
            raise BadInput("it is not UTF-8 text; save it as UTF-8")
        parser = configparser.ConfigParser(inline_comment_prefixes=("#", ";"), interpolation=None)
        lines = [line.strip() for line in text.splitlines()]  # or an indented one would continue
        first = next((number for number, line in enumerate(lines) if line.startswith("[")), 0)
        try:
            parser.read_file([""] * first + lines[first:], "it")  # past any title
        except configparser.Error as error:
            raise BadInput(" ".join(str(error).split())[:300]) from None
        self.left: dict[str, str] = {}
        for key, value in (item for name in parser.sections() for item in parser.items(name)):
            if self.left.setdefault(key, value.lower()) != value.lower():
                raise BadInput(f"it gives {key} twice, as {self.left[key]} and as {value}")
        if "pop_size" not in self.left:
            raise BadInput("it is no config file of neat-python's, since it has no pop_size")

    def take(self, key: str, kind: Any, default: Any = ...) -> Any:
        if key in self.left:
            return parse(kind, self.left.pop(key), key)
        if default is ...:
            raise BadInput(f"{key} is missing")
        return default

    def put_back(self, key: str, value: object) -> None:
        self.left[key] = f"{value:g}" if isinstance(value, float) else str(value)

    def left_out(self) -> list[str]:
        matter = {k: v for k, v in self.left.items() if not k.startswith(_PASSED_OVER)}
        if self.left.get("aggregation_options", "sum") == "sum":  # a mutation has no other to draw
            matter.pop("aggregation_mutate_rate", None)
        return [f"{k} = {v}" for k, v in matter.items() if _plain(v) not in _HARMLESS.get(k, ())]


def _plain(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return configparser.ConfigParser.BOOLEAN_STATES.get(text, text)


def convert(path: Path) -> Converted:
    with blaming(path):
        file = _File(path)
        settings = _run(file) | _graph(file) | _activations(file) | _breeding(file)
        settings |= _weights(file, "weight", "algo.mutation") | _weights(
            file, "bias", "algo.mutation.biases"
        )
        sizes = file.take("num_inputs", int, None), file.take("num_outputs", int, None)
    return Converted(settings, path, sizes, file.left_out())


def _run(file: _File) -> Settings:
    threshold = file.take("fitness_threshold", float, math.inf)
    never = file.take("no_fitness_termination", bool, False) or not abs(threshold) <= 1e18
    settings = {"normalise": False, "population_size": file.take("pop_size", int)}
    if (seed := file.take("seed", str, "none")) != "none":
        settings["seed"] = parse(int, seed, "seed")
    return settings | {"target_score": None if never else threshold}


def _graph(file: _File) -> Settings:
    hidden, recurrent = file.take("num_hidden", int, 0), not file.take("feed_forward", bool)
    given = file.take("initial_connection", str, "unconnected")
    kind, *share = given.split() or [""]
    stem, _, way = kind.replace("fs_neat", "fs").partition("_")
    if way not in _CONNECTIONS.get(stem, ()) or len(share) != (stem == "partial"):
        raise BadInput(
            f"initial_connection must be such as full or partial_direct 0.5, not {given}"
        )
    start = {
        "hidden": hidden,
        "loops": recurrent and stem in ("full", "partial"),
        "share": parse(Share, share[0], "initial_connection")
        if share
        else float(stem != "unconnected"),
        "one_input": stem == "fs",
    }
    if hidden:
        start["direct"] = way == "direct" or stem == "fs"
    settings = {"model.recurrent": recurrent, "model.max_nodes": min(hidden + 32, 256)}
    return settings | {f"model.start.{key}": value for key, value in start.items()}


_CONNECTIONS = {
    "unconnected": ("",),
    "fs": ("", "hidden", "nohidden"),
    **dict.fromkeys(("full", "partial"), ("", "direct", "nodirect")),
}


def _activations(file: _File) -> Settings:
    default = file.take("activation_default", str, "random")
    options = file.take("activation_options", str, default).replace(",", " ").split()
    rate, first = file.take("activation_mutate_rate", Share, 0), _ACTIVATIONS.get(default)
    if not first:
        raise BadInput(f"activation_default is {default}, which is none of neat-python's own")
    if not rate and first != "random":
        return {"model.activation": first}
    if unknown := [name for name in options if name not in _ACTIVATIONS]:
        file.put_back("activation_options", " ".join(unknown))
    known = [_ACTIVATIONS[name] for name in options if name in _ACTIVATIONS]
    settings = {"model.activation": first, "model.activations": known}
    return settings | {
        "algo.mutation.activation_rate": rate if len({first, *known} - {"random"}) > 1 else 0
    }


def _weights(file: _File, stem: str, section: str) -> Settings:
    """How weights or biases begin, and how they change."""
    mean, deviation = file.take(f"{stem}_init_mean", float), file.take(f"{stem}_init_stdev", float)
    uniform = "uniform" in file.take(f"{stem}_init_type", str, "gaussian")
    nudged, replaced = (file.take(f"{stem}_{way}_rate", Share) for way in ("mutate", "replace"))
    power = max(file.take(f"{stem}_mutate_power", float), SIGMA_RANGE[0])
    highest, lowest = (file.take(f"{stem}_{end}_value", float) for end in ("max", "min"))
    if lowest != -highest:
        file.put_back(
            *(
                (f"{stem}_min_value", lowest)
                if -lowest < highest
                else (f"{stem}_max_value", highest)
            )
        )
    if uniform:  # which spans ±2 deviations
        deviation *= 2 / math.sqrt(3)
    changed = min(nudged + replaced, 1)
    noise = {
        "gene_rate": changed,
        "replace_rate": max(changed - nudged, 0) / (changed or 1),
        "sigma_min": power,
        "sigma_max": power,
        "max_weight": min(max(highest, -lowest, SIGMA_RANGE[0]), 1e6),
        "new_mean": mean,
        "new_scale": deviation,
    }
    first = "model.init.scale" if stem == "weight" else "model.start.bias_scale"
    settings = {first: deviation, f"model.start.{stem}_mean": mean}
    return settings | {f"{section}.{key}": value for key, value in noise.items()}


def _breeding(file: _File) -> Settings:
    # Our distance counts an unshared gene as 1, so its coefficient divides the rest.
    unshared = max(file.take("compatibility_disjoint_coefficient", float), 1e-2)
    if (record := file.take("species_fitness_func", str, "mean")) not in ("max", "mean"):
        file.put_back("species_fitness_func", record)
    elites = file.take("elitism", int, 0)
    algo = {
        "species.distance": "per_gene",
        "species.threshold": file.take("compatibility_threshold", float) / unshared,
        "species.weight_coefficient": file.take("compatibility_weight_coefficient", float)
        / unshared,
        "species.most": None,
        "species.record": "max" if record == "max" else "mean",
        "species.stagnation": file.take("max_stagnation", int, 15),
        "species.protected": min(max(file.take("species_elitism", int, 0), 1), MOST_SPECIES),
        "species.least": max(file.take("min_species_size", int, 1), elites),
        "survivor_share": file.take("survival_threshold", Share, 0.2),
        "elite_from": 1,
        "elites": elites,
        "crossover_rate": 1.0,
        "interspecies_rate": 0.0,
        "mutation.child_rate": 1.0,
        "mutation.add_node": file.take("node_add_prob", Share),
        "mutation.delete_node": file.take("node_delete_prob", Share),
        "mutation.add_link": file.take("conn_add_prob", Share),
        "mutation.link_tries": 4,  # as good as its one try, since ours may draw impossible ends
        "mutation.delete_link": file.take("conn_delete_prob", Share),
        "mutation.toggle_rate": file.take("enabled_mutate_rate", Share, 0) / 2,  # it tosses a coin
    }
    return {f"algo.{key}": value for key, value in algo.items()}
