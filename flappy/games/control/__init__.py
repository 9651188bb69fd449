"""Four classic control tasks, with the rules of Gymnasium's. Each is written as a user's game is."""
