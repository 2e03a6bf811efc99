"""Searching for faces, likeliest places first, in place of a whole pass."""
