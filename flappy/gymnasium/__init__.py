"""Gymnasium, in both directions.

environment.py, recipes.py, gym_engine.py   `game=gym`: an environment in a game's place
episodes.py, trials.py, spaces.py           what a worker does with it, without torch
reader.py                                   its champion takes the environment's own observations
our_games.py                                our games as environments, for other libraries
"""
