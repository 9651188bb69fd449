"""Loading a user's own code, keeping track of it, and finding the line at which it goes wrong."""
