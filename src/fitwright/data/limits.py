"""The stated limits on data."""

MOST_COLUMNS = 10_000
MOST_CLASSES = 1_000
MOST_CELL_BYTES = 2_000_000
FEWEST_ROWS = 5

MOST_PIXELS = 80_000_000
MOST_HOURS = 6  # of one recording
MOST_MEMBER_BYTES = 2**30  # of one file in a zip
# An archive may unpack to this many times its size, and a small one to the allowance.
MOST_EXPANSION, ARCHIVE_ALLOWANCE = 200, 2**30
