"""A model as an ONNX graph with its tokenisers, which runs without chronotext."""
