"""Making a model smaller or faster, and measuring what that costs."""
