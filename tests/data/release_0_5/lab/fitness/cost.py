def cost(outcome):
    return -outcome.score
