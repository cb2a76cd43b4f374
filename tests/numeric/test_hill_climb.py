import numpy as np

from simsearch.numeric.optimizers import hill_climb


def test_it_stops_at_a_local_maximum_and_offers_no_neighbour_twice():
    for seed in range(200):
        rng = np.random.default_rng(seed)
        heights = rng.random(rng.integers(1, 9)).tolist()
        start = int(rng.integers(len(heights)))
        offered = [heights[start]]

        def best_of(current, *neighbours, offered=offered):
            offered += neighbours
            return max([current, *neighbours])

        top = heights.index(hill_climb(heights, start, best_of))
        assert heights[top] == max(heights[max(top - 1, 0) : top + 2]) == max(offered)
        assert len(set(offered)) == len(offered)
