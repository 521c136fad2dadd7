"""Networks over tokens. A text gives the same states whatever it is padded to."""
