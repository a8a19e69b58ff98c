import numpy as np

from graphlift.ops.core.list_storage import Items


def test_every_version_stays_as_a_plain_list_would():
    rng = np.random.default_rng(0)
    versions = [(Items.of(range(5000)), list(range(5000)))]
    for step in range(60):
        items, plain = versions[rng.integers(len(versions))]
        index, length = int(rng.integers(len(plain))), int(rng.integers(4000, 5000))
        versions.append(
            [
                (items.with_item(index, -step), [*plain[:index], -step, *plain[index + 1 :]]),
                (items.pushed(step), [*plain, step]),
                (items.resized(length), (plain + [None] * length)[:length]),
            ][step % 3]
        )
    assert all(list(items) == plain for items, plain in versions)


def test_combining_touches_only_the_items_that_both_lists_have():
    calls = []
    full, sparse = Items.of(range(5000)), Items(5000, None).with_item(4100, 1)
    total = sparse.combined(full, lambda a, b: calls.append((a, b)) or a + b)
    assert calls == [(1, 4100)]
    assert list(total) == [*range(4100), 4101, *range(4101, 5000)]
