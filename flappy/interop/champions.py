"""A champion as the plain module that users get."""

from torch import Tensor, nn

from flappy.config.schema import Config
from flappy.gymnasium.environment import Environment
from flappy.networks.own_module import OwnNetwork


def module_for(config: Config, genome: Tensor) -> nn.Module:
    """It takes observations just as the game, or the Gymnasium environment, gives them."""

    module, game = config.network.plain(genome), config.game
    if isinstance(game, Environment):
        return game.with_reader(module, own=isinstance(config.network, OwnNetwork))
    return module
