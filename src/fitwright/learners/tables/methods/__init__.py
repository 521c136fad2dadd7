"""The methods for tables, one module for each family."""
