"""The sets of encoders that methods ask for by name."""

from typing import Literal

from fitwright.learners.tables.encoders import categories, combinations, numbers, text
from fitwright.learners.tables.encoders.base import EncoderFit
from fitwright.learners.tables.encoders.level_statistics import crossed_levels, level_statistics

DenseView = Literal["plain", "smooth", "spline", "rich"]
DENSE_HELP = (
    "plain: standardised numbers, one-hot categories and common words. smooth: outliers squashed, "
    "with target statistics of categories and texts. spline: smooth, with each number in pieces. "
    "rich: spline, with pairs of categories, and differences and ratios of numbers."
)

_LEARNED = (level_statistics, text.text_scores)
_SMOOTH = (numbers.robust, numbers.gap_flags, categories.common_levels, *_LEARNED)

VIEWS: dict[str, tuple[EncoderFit, ...]] = {
    "plain": (numbers.standard, numbers.gap_flags, categories.all_levels, text.terms),
    "smooth": _SMOOTH,
    "spline": (*_SMOOTH, numbers.ramps),
    "trees": (numbers.for_trees, categories.main_levels, *_LEARNED),
    "combined": (
        numbers.for_trees,
        categories.main_levels,
        *_LEARNED,
        crossed_levels,
        combinations.combinations,
    ),
    "rich": (*_SMOOTH, numbers.ramps, crossed_levels, combinations.combinations),
    "readable": (numbers.for_trees, categories.all_levels, text.terms),
    "observed": (numbers.standard_with_gaps, categories.all_levels, text.terms),
    "additive": (
        numbers.robust,
        numbers.gap_flags,
        categories.all_levels,
        text.terms,
        numbers.ramps,
    ),
    "symbols": (numbers.standard, categories.codes, text.terms),
}
# Views that leave out the least relevant columns of a very wide table.
SCREENED = ("smooth", "spline", "rich", "trees", "combined")
