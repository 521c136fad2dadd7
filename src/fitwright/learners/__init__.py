"""One folder for each kind of problem."""
