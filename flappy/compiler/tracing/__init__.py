"""Running tensor code on one episode, to write down the scalar program that it amounts to."""
