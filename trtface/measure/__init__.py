"""Measuring detectors: against labels, and against each other."""
