"""Chrome's offline T-Rex game."""
