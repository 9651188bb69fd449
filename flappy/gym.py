"""Importing this registers our games with Gymnasium, as flappy/Snake-v0 and so on."""

from flappy.gymnasium.our_games import register_all

register_all()
