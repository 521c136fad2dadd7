"""What every other layer shares: errors, budgets, options and safe writing."""
