"""CFG-MP Seed Scout: a few rough steps of several seeds, ranked by their prediction gap."""
