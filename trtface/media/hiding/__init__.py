"""Hiding faces: finding all of them, covering the frames in which one was missed, and painting over them."""

BLUR_STYLES = ("blur", "mosaic", "solid")
