import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cases import features_of
from fitwright.data.splits import Splitter, duplicate_units, linked_units


@given(st.integers(0, 999), st.integers(2, 200), st.booleans(), st.booleans(), st.integers(1, 6))
def test_no_unit_and_no_future_crosses_a_split(seed, units, ordered, grouped, count):
    random = np.random.default_rng(seed)
    times = random.integers(30, size=200) if ordered else None
    splitter = Splitter(
        random.integers(units, size=200), random.integers(3, size=200), times, grouped
    )
    outer = splitter.folds(count, seed, 0.2 if count == 1 else 1.0)
    for fold in outer + splitter.inner_folds(5, seed):
        assert not set(splitter.units[fold.train]) & set(splitter.units[fold.valid])
        assert not ordered or times[fold.train].max() < times[fold.valid].min()


def test_an_outsize_group_is_not_the_hold_out():
    units = np.maximum(np.arange(1000) // 10, 60)
    (fold,) = Splitter(units, np.zeros(1000), grouped=True).folds(1, seed=0, share=0.2)
    assert 60 not in units[fold.valid]


def test_folds_cover_each_row_once_with_even_class_shares():
    strata = np.repeat([0, 1], [950, 50])
    folds = Splitter(np.arange(1000), strata).folds(5, seed=0)
    assert sorted(np.concatenate([fold.valid for fold in folds])) == list(range(1000))
    assert [strata[fold.valid].sum() for fold in folds] == [10] * 5


@pytest.mark.parametrize("copies", [2, 10])
def test_copies_are_one_unit(copies):
    x = np.random.default_rng(0).normal(size=(100, 3))
    x[0, 0] = np.nan
    units = duplicate_units(features_of(np.tile(x, (copies, 1)))).reshape(copies, 100)
    assert (units == units[0]).all()
    assert len(set(units[0])) == 100


def test_rows_that_coincide_by_chance_are_not_copies():
    x = np.random.default_rng(0).integers(3, size=(500, 3)).astype(float)
    assert len(set(duplicate_units(features_of(x)))) == 500


def test_groups_that_share_a_duplicate_stay_together():
    groups, duplicates = np.arange(40) // 2, np.arange(40)
    duplicates[39] = 0
    units = linked_units(groups, duplicates)
    assert units[1] == units[38]
    assert len(set(units)) == 19
