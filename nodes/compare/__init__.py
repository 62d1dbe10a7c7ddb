"""CFG-MP Compare: the projection beside plain CFG at equal cost, on the user's own model."""
