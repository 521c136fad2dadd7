"""A fitted model as a value: what it reads, how it predicts, and how it was made."""
