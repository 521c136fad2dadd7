"""Every input format, turned into batches of Arrow columns."""
