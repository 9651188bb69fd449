"""Gymnasium environments, each in a *worker*: a process of its own, which plays whole episodes.

recipes.py and pool.py run in the main process, and the other files in the workers. None imports
torch, which would take a worker ten times as long to start.
"""
