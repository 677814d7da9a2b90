"""Taking a model to a client: as ONNX, or behind a server."""
