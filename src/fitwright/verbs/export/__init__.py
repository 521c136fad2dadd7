"""A whole model as one ONNX graph, with the preprocessing inside."""
