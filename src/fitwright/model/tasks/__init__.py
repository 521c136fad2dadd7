"""The tasks on text whose answer is no single class or amount."""
