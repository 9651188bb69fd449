"""neat-python, on XOR and on a bird in plain Python."""

import functools
import multiprocessing
import random
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import neat

# The values of its XOR example, which most of its Flappy Bird tutorials copy.
_GENE = {"init_mean": 0, "init_stdev": 1, "max_value": 30, "min_value": -30}
_GENE_KEYS = _GENE | {"init_type": "gaussian", "mutate_power": 0.5, "replace_rate": 0.1}
_FIXED = {"init_mean": 1, "init_stdev": 0, "mutate_power": 0, "replace_rate": 0, "mutate_rate": 0}
_SETTINGS: dict[str, dict[str, Any]] = {
    "NEAT": {"fitness_criterion": "max", "reset_on_extinction": 1, "no_fitness_termination": 0},
    "DefaultGenome": {
        **{f"bias_{k}": v for k, v in (_GENE_KEYS | {"mutate_rate": 0.7}).items()},
        **{f"weight_{k}": v for k, v in (_GENE_KEYS | {"mutate_rate": 0.8}).items()},
        **{f"response_{k}": v for k, v in (_GENE_KEYS | _FIXED).items()},
        "activation_default": "sigmoid", "activation_options": "sigmoid",
        "aggregation_default": "sum", "aggregation_options": "sum",
        "activation_mutate_rate": 0, "aggregation_mutate_rate": 0,
        "compatibility_disjoint_coefficient": 1, "compatibility_weight_coefficient": 0.5,
        "conn_add_prob": 0.5, "conn_delete_prob": 0.5,
        "node_add_prob": 0.2, "node_delete_prob": 0.2,
        "enabled_default": True, "enabled_mutate_rate": 0.01,
        "enabled_rate_to_true_add": 0, "enabled_rate_to_false_add": 0,
        "feed_forward": True, "initial_connection": "full_direct",
        "num_hidden": 0, "num_outputs": 1,
        "single_structural_mutation": False, "structural_mutation_surer": "default",
    },
    "DefaultSpeciesSet": {"compatibility_threshold": 3},
    "DefaultStagnation": {
        "species_fitness_func": "max", "max_stagnation": 20, "species_elitism": 2,
    },
    "DefaultReproduction": {"elitism": 2, "survival_threshold": 0.2, "min_species_size": 2},
}  # fmt: skip
_XOR = [((0.0, 0.0), 0.0), ((0.0, 1.0), 1.0), ((1.0, 0.0), 1.0), ((1.0, 1.0), 0.0)]


def _config(population: int, inputs: int, target: float) -> Any:
    own: dict[str, dict] = {
        "NEAT": {"pop_size": population, "fitness_threshold": target},
        "DefaultGenome": {"num_inputs": inputs},
    }
    lines = []
    for section, values in _SETTINGS.items():
        lines += [
            f"[{section}]",
            *(f"{k} = {v}" for k, v in (values | own.get(section, {})).items()),
        ]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "config")).write_text("\n".join(lines))
        parts = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet
        return neat.Config(*parts, neat.DefaultStagnation, str(path))


def xor_generations(seed: int, target: float, most: int) -> int | None:
    """How many it takes to reach the target; None if `most` are too few."""

    played: list[None] = []

    def evaluate(genomes: list, config: Any) -> None:
        played.append(None)
        for _, genome in genomes:
            net = neat.nn.FeedForwardNetwork.create(genome, config)
            genome.fitness = 4 - sum((net.activate(bits)[0] - answer) ** 2 for bits, answer in _XOR)

    random.seed(seed)
    best = neat.Population(_config(150, 2, target)).run(evaluate, most)
    return len(played) if best.fitness >= target else None


class Bird(NamedTuple):
    """The rules of game=flappy_pixel, in whole units."""

    start_y: int
    gravity: int
    flap_speed: int
    gap: int
    height: int


# For each step: the gap's middle, the three inputs that only the pipes decide, and the range of y
# in which a bird is alive after it.
Course = list[tuple[float, float, float, float, float, float]]


def fly(bird: Bird, course: Course, decide: Callable[[Sequence[float]], Sequence[float]]) -> int:
    """The steps that it lasts. The pipes are the same for every bird, so they come worked out."""

    y, gravity, flap_speed, gap, height = bird
    speed = steps = 0
    for middle, distance, drop, in_pipe, highest, lowest in course:
        seen = ((y - middle) / gap, speed / -flap_speed, distance, drop, y / height, in_pipe)
        speed = flap_speed if decide(seen)[0] > 0.5 else speed + gravity
        y, steps = y + speed, steps + 1
        if not highest <= y <= lowest:
            break
    return steps


def _steps(bird: Bird, courses: list[Course], config: Any, genomes: list) -> list[int]:
    nets = (neat.nn.FeedForwardNetwork.create(genome, config) for genome in genomes)
    return [sum(fly(bird, course, net.activate) for course in courses) for net in nets]


def train_birds(bird: Bird, courses: list[list[Course]], population: int, pool: Any) -> int:
    """Train for a generation on each list of courses, on every core. Returns the live steps."""

    remaining, totals, parts = iter(courses), [], 4 * multiprocessing.cpu_count()

    def evaluate(pairs: list, config: Any) -> None:
        shares = [[genome for _, genome in pairs[first::parts]] for first in range(parts)]
        results = pool.map(functools.partial(_steps, bird, next(remaining), config), shares, 1)
        for share, steps in zip(shares, results, strict=True):
            for genome, fitness in zip(share, steps, strict=True):
                genome.fitness = fitness
        totals.append(sum(map(sum, results)))

    random.seed(0)
    neat.Population(_config(population, 6, 1e99)).run(evaluate, len(courses))
    return sum(totals)
