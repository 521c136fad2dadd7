"""The one PyTorch loop, with its hardware, schedule, losses and checkpoints."""
