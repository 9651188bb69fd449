"""`model=graph`: networks of any shape, which `algo=neat` grows.

genes.py      how a genome lists its nodes and links
graph.py      the settings, and the way from genomes to modules and drawings
cascade.py    how graphs of different shapes play as one batch
module.py     one graph as a plain module
"""
