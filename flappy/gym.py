"""Importing this registers our games with Gymnasium, as flappy/Snake-v0 and so on."""

from flappy.gymnasium.our_games import GameEnv, register_all
from flappy.gymnasium.spaces import action

__all__ = ["GameEnv", "action"]  # the first is their entry point

register_all()
