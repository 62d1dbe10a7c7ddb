"""The Compare nodes: the projection beside plain CFG, on the user's own model."""
