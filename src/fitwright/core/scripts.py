"""Writing systems."""

# Those without spaces (Thai, kana, Han), where each character counts as a word.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
