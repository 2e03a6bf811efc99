"""The ONNX graph: exporting it, calibrating it, writing a precision into it, and running it on a CPU."""
