"""Slime Volleyball, by the rules of David Ha's slimevolleygym. It is a game of two players."""
