"""Learning from tables: encoders, the methods, and the stored forms that they produce."""
