"""Models that tag, answer, translate, generate and embed text."""
