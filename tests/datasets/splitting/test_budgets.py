from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bladeray.datasets.labels import Label, LabelledPhoto
from bladeray.datasets.splitting.budgets import budget_subsets


def photo(group, *names):
    labels = tuple(Label.checked(name, [0, 0, 1, 1]) for name in names)
    return LabelledPhoto(Path("a.jpg"), labels, group=str(group))


any_photos = st.lists(
    st.builds(
        lambda group, names: photo(group, *names), st.integers(0, 12), st.text("abc", max_size=3)
    ),
    min_size=1,
    max_size=40,
)


@given(any_photos, st.integers(0, 5))
def test_subsets_are_nested_whole_groups_whichever_budgets_are_asked_for(photos, seed):
    subsets = budget_subsets(photos, [1, 30, 70, 100], seed)
    assert {*subsets[1]} <= {*subsets[30]} <= {*subsets[70]} <= {*subsets[100]}
    assert subsets[1]
    assert subsets[100] == list(range(len(photos)))
    assert budget_subsets(photos, [30], seed)[30] == subsets[30]
    for places in subsets.values():
        groups = {photos[place].group for place in places}
        assert places == [place for place, each in enumerate(photos) if each.group in groups]


def test_a_tenth_keeps_the_share_of_a_rare_class_and_differs_by_seed():
    rng = np.random.default_rng(0)
    photos = [
        photo(group, "dirt", *["hole"] * (group % 10 == 0))
        for group in range(300)
        for _ in range(rng.integers(1, 6))
    ]
    holes = np.array([len(each.labels) - 1 for each in photos])
    tenths = [budget_subsets(photos, [10], seed)[10] for seed in range(10)]
    for places in tenths:
        assert abs(len(places) - len(photos) / 10) <= 3
        assert 0.6 < holes[places].mean() / holes.mean() < 1.4
    assert len({*tenths[0]} & {*tenths[1]}) < len(tenths[0]) / 2
