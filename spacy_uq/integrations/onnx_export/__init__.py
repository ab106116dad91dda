"""A calibrated classifier as one ONNX graph, which is served with no spaCy or torch."""
