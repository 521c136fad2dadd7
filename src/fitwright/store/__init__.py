"""The model file: a zip of one JSON manifest and plain arrays."""
