"""Judging an agent by many seeds."""


def most_seeds(count, succeeds):
    """Whether more than half of `count` seeds succeed, and so their median. Stops when they do."""
    successes = 0
    for seed in range(count):
        successes += bool(succeeds(seed))
        if successes > count / 2:
            return True
    return False
