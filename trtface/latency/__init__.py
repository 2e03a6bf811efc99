"""Measuring latency, and guarding it."""
