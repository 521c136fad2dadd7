"""From files and frames to typed features: readers, column kinds, targets and splits."""
