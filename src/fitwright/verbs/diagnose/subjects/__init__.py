"""The kinds of model that can be diagnosed, and what may be changed in each."""
