"""A step as machine code, with an episode in each lane of the SIMD registers."""
