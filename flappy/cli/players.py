"""Who plays, and under which rules: what evaluate, replay and prove share."""

from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

from flappy.analysis.archives import Elites
from flappy.cli import overrides
from flappy.cli.shell import announcing_compilation
from flappy.config import jobs
from flappy.config.schema import Config
from flappy.config.stored import check_same_network, for_evaluation
from flappy.engines import Engine, make_engine
from flappy.errors import BadInput
from flappy.interop.opening import open_champion, with_opponent
from flappy.networks import Pilot, Policy, Population


class Player(NamedTuple):
    config: Config
    policy: Policy
    path: Path | None  # None for a pilot

    def engine(self, quiet: bool = False, episodes: int = 1) -> Engine:
        place = (self.config.engine, self.config.device, self.config.threads)
        with announcing_compilation(quiet):
            return make_engine(self.config.game, self.policy, *place, episodes)


def chosen_player(given: Namespace) -> Player:
    """The RUN or the --pilot, with --set and --max-steps applied."""
    if given.pilot is not None and given.run is not None:
        raise BadInput("give a RUN or --pilot, not both")
    if given.pilot is None and given.game is not None:
        raise BadInput("--game goes with --pilot; a champion plays its own game")
    if given.pilot is None:
        stored = Player(*open_champion(given.run))
    else:
        stored = Player(
            jobs.fresh({"game": given.game or "flappy"}).config, Pilot(given.pilot), None
        )
    if given.cell:
        if not stored.path:
            raise BadInput("--cell is in a run's archive, so it takes no --pilot")
        elites = Elites.beside(stored.path)
        stored = stored._replace(policy=stored.config.players(elites.genome(elites.at(given.cell))))
    config = for_evaluation(stored.config, overrides.read(given.set)[0], given.max_steps)
    config = with_opponent(config, given.against)
    if not isinstance(stored.policy, Population):
        if config.senses != stored.config.senses:
            raise BadInput("senses are a network's; a pilot reads the game itself")
        return stored._replace(config=config)
    check_same_network(stored.config, config, "for a trained network")
    return Player(config, config.players(stored.policy.genomes), stored.path)
