"""Architectures. A body turns a batch of images into one vector for each."""
