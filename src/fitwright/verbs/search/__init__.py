"""Finding a model: pose the problem, train candidates in the time given, and blend them."""
