"""Find the nearest places. Run it with `python -m simsearch_latlon.example`."""

import numpy as np
from sklearn.metrics.pairwise import haversine_distances  # type: ignore[import-untyped,unused-ignore]

from simsearch import Collection

REGIONS = {"The globe": (-90, 90), "North of 60°": (60, 90)}


def measure(seed: int, south: float, north: float) -> tuple[float, float]:
    """The share of the 10 truly nearest of 2,000 places that 200 queries find: (by default, with the encoder)."""
    rng = np.random.default_rng(seed)
    heights = rng.uniform(np.sin(np.radians(south)), np.sin(np.radians(north)), size=2200)  # even over the area
    places = np.column_stack([np.arcsin(heights), rng.uniform(-np.pi, np.pi, size=2200)])
    truth = haversine_distances(places[2000:], places[:2000]).argsort(axis=1)[:, :10]
    rows = [{"lat": lat, "lon": lon} for lat, lon in np.degrees(places)]

    def recall(encoders: dict[str, str]) -> float:
        found = Collection.build(rows[:2000], encoders=encoders).search(rows[2000:]).ids.astype(int)
        return float((found[:, :, None] == truth[:, None]).any(axis=2).mean())

    return recall({}), recall({"lat,lon": "latlon"})


if __name__ == "__main__":
    print("| Places | default | --encoder lat,lon=latlon |\n|---|---|---|")
    for region, bounds in REGIONS.items():
        default, encoded = np.mean([measure(seed, *bounds) for seed in range(5)], axis=0)
        print(f"| {region} | {default:.3f} | {encoded:.3f} |")
