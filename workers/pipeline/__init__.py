"""Pure per-page steps, which use neither the database nor the network."""
