"""Detectors, which put a box around each object in an image."""
