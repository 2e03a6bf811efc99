"""Networks as plain tables of layers, and the checkpoints that hold their weights."""
