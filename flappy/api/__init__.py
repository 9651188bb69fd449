"""The public Python API, whose names `flappy` itself offers. docs/python.md lists them."""
