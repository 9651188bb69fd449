"""Batched neuroevolution in PyTorch: a whole population plays at once."""
