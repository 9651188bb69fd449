"""NEAT, which evolves a network's shape as well as its weights. Start with algorithm.py.

Each operator works on the whole population at once, in NumPy, whose many small steps cost less
than torch's. networks/graph/genes.py describes the genomes.
"""
