"""Labelled photos, read from the formats in which people keep them."""
