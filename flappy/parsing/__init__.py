"""Plain data, as YAML files and checkpoints hold it, and checking it against a dataclass."""
