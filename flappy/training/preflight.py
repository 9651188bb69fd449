"""Refusing a job that can't run here, before it starts."""

import torch

from flappy.config.schema import Config
from flappy.engines import Engine, PythonGame, make_engine
from flappy.engines.engine import working_bytes
from flappy.engines.tensor import CHUNK_FLOATS
from flappy.errors import BadInput, Unsupported, notify
from flappy.games.authorship import has_our_rules
from flappy.games.check import check_game
from flappy.networks import Network, Players, Population
from flappy.plugins.endless import LoopGuard
from flappy.plugins.lines import failed_line, naming_bad_indices
from flappy.proofs import prove
from flappy.system.machine import default_threads, memory_bytes

_CHECKED_STEPS = 60
_POPULATION_COPIES = 5  # parents, children, noise, a mask, and a checkpoint being written
_ARCHIVE_COPIES = 5  # its room of twice its size, the next room, and a checkpoint
_LIBRARIES = 500e6
_OUTCOME = 80  # an episode's, with the fitness made from it
_PROOF = 1.5e9
_HARD_COURSE = 4096  # its script, while that is drawn


def prepare_engine(config: Config, has_listener: bool = False) -> Engine:
    """Refuse a job that can't run here, and compile what it needs."""
    if not (has_our_rules(config.game) or isinstance(config.game, PythonGame)):
        try:
            with naming_bad_indices(), LoopGuard():
                check_game(config.game, _CHECKED_STEPS, thorough=False)
        except AssertionError as rule:
            said = str(rule) or f"the `assert` at {failed_line(rule)}"
            raise BadInput(f"{config.game.name} fails check_game: {said}") from None
    _check_memory(config, torch.device("cpu"))
    _compare_the_modules(config.network)
    nobody = config.players(torch.zeros(1, config.network.size))
    episodes = config.population_size * config.episodes
    # A user's parts and listener get tensors too, and may have been written for the CPU.
    episodes = 1 if config.own_parts or has_listener else episodes
    engine = make_engine(
        config.game, nobody, config.engine, config.device, config.threads, episodes
    )
    _check_memory(config, engine.device)
    if config.until_proved:
        try:
            prove(config.game, nobody, budget=1)
        except Unsupported as reason:
            raise BadInput(f"until_proved=true needs a proof, but {reason}") from None
    return engine


@torch.no_grad()
def _compare_the_modules(network: Network) -> None:
    """The batched module trains, and users get the plain one. An edit may reach only one."""
    if network.is_users_code:  # which is both
        return
    generator = torch.Generator().manual_seed(0)
    weights = torch.randn(1, network.size, generator=generator) / network.size**0.25
    player = Population(network, network.with_inputs_hidden(network.with_weights(weights)))
    seen = torch.randn(1, 1, *network.input_shape, generator=generator)
    batched = Players(player, 1)(seen).flatten()
    plain = network.plain(player.genomes[0])(seen.view(-1, *network.one_input))
    plain = plain[0] if network.memory else plain
    if not torch.allclose(plain.flatten(), batched, 1e-3, 1e-3 * float(batched.abs().max())):
        notify(
            f"model={network.model.name} computes differently in `plain` than in `batched`, so the "
            "champion's module and ONNX file won't play as it did in training"
        )


def _peak_bytes(config: Config, device: torch.device) -> float:
    played = config.population_size * config.episodes
    episodes = max(played, config.validation_episodes, config.test_episodes)
    genes = config.population_size * config.network.size
    each = 2 * 4 * config.network.working_floats + working_bytes(config.game)
    chunk = max(2 * 4 * CHUNK_FLOATS[device.type], each)
    chunks_at_once = (config.threads or default_threads()) if device.type == "cpu" else 1
    in_play = min(chunks_at_once * chunk, max(episodes, config.episodes_a_generation) * each)
    scripts = _HARD_COURSE * config.episodes
    proof = _PROOF if config.until_proved else 0
    kept = 4 * _POPULATION_COPIES * genes + _OUTCOME * episodes
    kept += config.algo.kept_bytes(config.population_size, config.network.size)
    return _LIBRARIES + kept + in_play + scripts + proof


def _archive_bytes(config: Config) -> float:
    """When every individual of the run has found a cell of its own, or all cells are full."""
    if not (settings := config.archive).measures:
        return 0
    elites = min(settings.cell_count, config.population_size * config.generations)
    each_cell = 32 + (0 if settings.grid else 24 * len(settings.measures))
    each_elite = 4 * config.network.size + 8 * len(settings.measures) + 24
    return settings.cell_count * each_cell + _ARCHIVE_COPIES * elites * each_elite


def _check_memory(config: Config, device: torch.device) -> None:
    needed = _peak_bytes(config, device)
    there = torch.cuda.mem_get_info(device)[1] if device.type == "cuda" else memory_bytes()
    if (archive := _archive_bytes(config)) > max(there - needed, needed):
        raise BadInput(
            f"archive.cells gives {config.archive.cell_count:,} cells, which for "
            f"{config.network.size:,} parameters need about {archive / 1e9:,.1f} GB of memory; "
            f"the {device.type} has {there / 1e9:,.1f} GB"
        )
    if (needed := needed + archive) > there:
        raise BadInput(
            f"population_size={config.population_size:,} with episodes={config.episodes:,} and "
            f"{config.network.size:,} parameters needs about {needed / 1e9:,.1f} GB of memory; "
            f"the {device.type} has {there / 1e9:,.1f} GB"
        )
