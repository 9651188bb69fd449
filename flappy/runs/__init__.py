"""The run folder: checkpoints, history, TensorBoard and recordings."""
