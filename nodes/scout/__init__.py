"""CFG-MP Seed Scout: the first steps of several seeds, ranked and shown for the user to pick from."""
