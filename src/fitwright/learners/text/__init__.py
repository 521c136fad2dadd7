"""Networks that read text, and those among them that classify or regress it."""
