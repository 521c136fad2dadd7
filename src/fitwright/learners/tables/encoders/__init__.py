"""From features to matrices. Each encoder is fitted on the training rows of one fold alone."""
