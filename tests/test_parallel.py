import os

from nbmilter.parallel import ordered_map


def test_results_keep_their_order_and_large_items_stay_in_this_process():
    large = range(500, 2000, 700)

    results = ordered_map(
        lambda item: (item, os.getpid()), range(2000), 2, lambda item: (item in large) << 30
    )

    items, processes = zip(*results, strict=True)
    assert items == tuple(range(2000))
    assert {processes[item] for item in large} == {os.getpid()} != {processes[0]}
