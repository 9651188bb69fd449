"""Snake, by neurosnake's rules."""
