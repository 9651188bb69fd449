"""What a process shares with its host: files, signals, the terminal, seeds and torch's settings."""
