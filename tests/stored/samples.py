"""Synthetic rows for the stored examples."""

import numpy as np

rng = np.random.default_rng(0)
TOPICS = [["late", "parcel"], ["refund", "card"], ["login", "reset"]]


def rows(count, columns):
    """Rows of three kinds, which show in nearly every column."""
    made = (_row(kind) for kind in rng.integers(3, size=count).tolist())
    return [{name: row[name] for name in columns.split()} for row in made]


def _row(kind):
    x, y, z = (rng.normal(size=3) * 0.6 + np.eye(3)[kind] * 2 + 3).round(3).tolist()
    words = TOPICS[kind] + rng.choice(["my", "the", "now", "é", "2.5"], 2).tolist() + [word()]
    return {
        "x": x,
        "y": y,
        "z": z,
        "text": " ".join(rng.permutation(words)),
        "tags": words[1:4],
        "vector": [x, y, 1.0],
        "shop": "nsw"[rng.integers(3)],
        "day": f"2024-0{kind + 1}-{rng.integers(10, 28)}",
        "postcode": f"0{rng.integers(2130, 2135)}",
        "name": f"{word()} {word()}".title(),
        "street": f"{rng.integers(1, 300)} {word().title()} Road",
        "kind": ["007", "NA", "yes"][kind],
        "kinds": [TOPICS[kind][0], "high" if z > 3 else "low"],
        "amount": round(x * y, 3),
        "grade": kind,
        "group": str(rng.integers(12)),
    }


def word():
    return "".join(rng.choice(list("bdfgklmnprstv")) + rng.choice(list("aeiou")) for _ in range(rng.integers(2, 5)))
