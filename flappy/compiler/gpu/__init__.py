"""A step as a Triton kernel, with an episode in each thread."""
