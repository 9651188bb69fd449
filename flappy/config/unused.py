"""The settings that have no effect in a config, and why. A user who changes one is told so."""

from collections.abc import Iterator, Sequence

from flappy.config.schema import OPERATORS, Config
from flappy.engines import PythonGame
from flappy.evolution.ga import Genetic
from flappy.evolution.neat.algorithm import Neat
from flappy.games.interfaces import Drawable, HardCourses
from flappy.system.torch_state import standard_torch

_REPLACED = {
    "selection": "algo.parent_rank",
    "crossover": "algo.crossover.style",
    "mutation": "algo.mutation",
}
_FOR_PLAY = (
    *("fitness", "normalise", "episodes", "enough_steps", "hard_share"),
    *("training_steps", "short_steps"),
    *("validation_episodes", "validation_steps", "validation", "drills"),
    *("until_proved", "proof_states", "max_live_steps", "senses.noise"),
)

Unused = Iterator[tuple[Sequence[str], str]]  # keys or whole sections, and the reason


@standard_torch()
def unused_keys(config: Config) -> dict[str, str]:
    found = [
        *_of_the_parts(config),
        *_of_play(config),
        *_of_matches(config),
        *_of_the_archive(config),
        *_of_the_display(config),
    ]
    return {key: why for keys, why in found for key in keys}


def _of_the_parts(config: Config) -> Unused:
    game, algo = config.game, config.algo
    for section, part in {"game": game, "model": config.network, "algo": algo}.items():
        for key, why in getattr(part, "unused_keys", dict)().items():
            yield [f"{section}.{key}"], why
    if not isinstance(algo, Genetic):
        yield OPERATORS, f"algo={algo.name} is no genetic algorithm; algo=ga is"
    elif not (algo.crossover.best_pair or algo.crossover.elite_pair):
        yield ["crossover"], "algo.crossover.best_pair and elite_pair are both 0"
    for key in config.operators:
        yield [_REPLACED[key]], f"your own {key} takes its place"
    if not (config.network.grows or config.network.bias_genes):
        yield ["model.init.zero_biases"], "none of the model's parameters is named bias"
    if (
        isinstance(algo, Neat)
        and not algo.mutation.activation_rate
        and config.network.model.activation != "random"
    ):
        yield ["model.activations"], "algo.mutation.activation_rate is 0"
    if config.network.is_users_code:
        yield (
            ["senses.ignore"],
            "the model is your own; try senses.hide",
        )
    if config.fitness_is_relative:
        stalls = ["algo.patience", "algo.species.stagnation", "algo.species.protected"]
        yield stalls, "fitness doesn't grow with progress in self-play or novelty search"
    if config.max_steps != game.default_max_steps:
        yield ["game.default_max_steps"], "max_steps takes its place"
    if config.init_from and not (config.restart_every or algo.patience):
        weights = [] if getattr(algo, "newcomer_share", 0) else ["model.init", "model.start"]
        yield [*weights, "algo.redraw_below"], "init_from= gives the first population"


def _of_play(config: Config) -> Unused:
    game, target = config.game, config.target_score
    if config.episodes == 1:
        yield ["enough_steps"], "episodes is 1"
    if (config.training_steps or 0) > config.max_steps:
        yield ["training_steps"], f"max_steps is only {config.max_steps:,}"
    if (config.short_steps or 0) >= config.training_limit:
        yield ["short_steps"], "a training episode is no longer than that"
    if not isinstance(game, HardCourses):
        drills = "drills.tries" if config.until_proved else "drills"  # it keeps killing courses
        yield ["hard_share", drills], f"{game.name} has no hard courses"
    elif not config.drills.kept:
        yield ["drills.tries"], "drills.kept is 0"
    if isinstance(game, PythonGame):
        yield ["proof_states"], f"{game.name} has no proof"
    if config.plays_together:
        yield (
            ["validation", "validation_episodes", "validation_steps"],
            "together=True plays no games besides the generations'",
        )
    if isinstance(game, PythonGame) and not game.can_be_cut_short:
        keys = [] if config.plays_together else ["max_steps"]
        yield ["training_steps", "short_steps", *keys], "a function ends its own games"
    if config.until_proved and isinstance(target, float):
        yield ["target_score"], "until_proved=true takes its place"
    if config.data:
        yield _FOR_PLAY, "data= asks for imitation"
        if isinstance(target, float) and target > 1:
            yield ["target_score"], "imitation's scores are shares from 0 to 1"


def _of_matches(config: Config) -> Unused:
    if not config.is_self_play:
        why = "against= gives the opponent" if config.against else "the game has one player"
        yield ["self_play"], why
        return
    yield ["validation.every"], "self-play validates as often as that costs little"
    yield (
        ["enough_steps", "short_steps", "validation_steps"],
        "self-play has fixed matches",
    )
    yield ["hard_share", "drills"], "self-play has no drills"
    if isinstance(config.target_score, float):
        yield (
            ["target_score"],
            "a lead in self-play says nothing of skill; against= gives it meaning",
        )
    if 2 * config.self_play.opponents > config.episodes + 1:
        yield ["self_play.opponents"], f"each takes two episodes, and there are {config.episodes}"


def _of_the_archive(config: Config) -> Unused:
    if not config.archive.measures:
        yield (
            [f"archive.{key}" for key in ("cells", "ranges", "floor", "test_courses")],
            "archive.measures is empty",
        )
        return
    yield ["hard_share", "drills"], "an archive needs the same kind of courses throughout"
    if config.archive.test_courses > config.test_episodes:
        yield ["archive.test_courses"], f"test_episodes is only {config.test_episodes}"
    if config.algo.kind == "map_elites":
        yield (
            ["algo.patience", "restart_every"],
            "MAP-Elites has no search to begin again",
        )


def _of_the_display(config: Config) -> Unused:
    if not config.watch:
        yield [key for key in vars(config) if key.startswith("watch_")], "watch is false"
    if not isinstance(config.game, Drawable):
        keys = [key for key in ("watch", "gif_seconds") if getattr(config, key)]
        yield keys, f"{config.game.name} has no `scene`"
