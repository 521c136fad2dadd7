"""The questions that only a network raises. Importing any of this imports PyTorch."""
