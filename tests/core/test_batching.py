import random
from itertools import count, pairwise

import pytest

from spacy_uq.core.batching import batched


@pytest.mark.parametrize("seed", range(20))
def test_batches_are_in_order_within_their_limits_and_full(seed):
    draw = random.Random(seed)
    sizes = [draw.choice([0, 1, 3, 10, 25]) for _ in range(60)]
    batches = list(batched(sizes, int, max_size=20, max_count=4))
    assert [size for batch in batches for size in batch] == sizes
    assert all(len(batch) == 1 or (1 < len(batch) <= 4 and sum(batch) <= 20) for batch in batches)
    assert all(len(batch) == 4 or sum(batch) + later[0] > 20 for batch, later in pairwise(batches))


def test_a_batch_of_the_full_count_does_not_wait_for_the_next_item():
    stream = count()
    assert next(batched(stream, int, max_size=100, max_count=3)) == [0, 1, 2]
    assert next(stream) == 3


def test_no_items_give_no_batch():
    assert list(batched([], len, max_size=5)) == []
