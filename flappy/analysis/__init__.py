"""Judging a finished player: test scores and death forensics."""
