"""Reports: plain blocks of content, shown in a terminal, a notebook or one HTML page."""
