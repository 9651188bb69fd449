"""Importing this registers our games with Gymnasium, as flappy/Snake-v0 and so on."""

from flappy.gymnasium.our_games import GameEnv, register_all

__all__ = ["GameEnv"]  # their entry point

register_all()
