"""Scores for people to read, and the smooth losses that guide a search."""
