"""*Workers*: processes that play whole episodes of plain Python, one on each core.

Nothing here imports torch, which would take a worker ten times as long to start.
"""
