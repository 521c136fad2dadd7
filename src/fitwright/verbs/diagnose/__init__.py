"""Why a model falls short: questions asked in order, each answered by an experiment."""
