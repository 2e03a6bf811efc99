"""Boxes, anchors and passes: the NumPy logic that every backend shares."""
