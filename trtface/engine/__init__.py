"""Engines: building them with TensorRT, and the folders that hold them."""
