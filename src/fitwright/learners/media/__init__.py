"""Networks that classify or regress images and recordings."""
