"""Four classic control tasks, with the rules of Gymnasium's. They compile as users' games do."""
