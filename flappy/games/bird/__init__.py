"""Flappy Bird. Start with rules.py; docs/flappy.md has the rule sets."""
