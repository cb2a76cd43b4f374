"""Test beds made from the real sets' training rows: other labels, many classes, few rows, noise, and few tags."""

import random
from dataclasses import dataclass

from real_data import file_in, read_rows, write_rows

MOST_TESTED = 3000


@dataclass(frozen=True)
class Bed:
    source: str
    rows: int
    """To train on. The others are for testing."""
    label: str = "label"
    without: tuple[str, ...] = ()
    """Columns that would give the label away."""
    wrong_labels: float = 0
    """The share of the training rows that get the label of a random row."""
    noise_columns: int = 0
    tags: bool = False

    def write(self, data, scratch, seed):
        """Returns a new folder, with a training file and a test file."""
        rng = random.Random(seed)
        rows = [self._row(row, rng) for row in read_rows(file_in(data / self.source, "train")) if row[self.label]]
        rng.shuffle(rows)
        train = rows[: self.rows]
        labels = [row["label"] for row in train]
        for row in train:
            if rng.random() < self.wrong_labels:
                row["label"] = rng.choice(labels)
        folder = scratch / str(seed)
        folder.mkdir()
        write_rows(folder / "train", train)
        write_rows(folder / "test", rows[self.rows :][:MOST_TESTED])
        return folder

    def _row(self, row, rng):
        label = row.pop(self.label)
        features = {name.replace("label", "outcome"): cell for name, cell in row.items() if name not in self.without}
        noise = {f"noise{number}": f"{rng.gauss():.2f}" for number in range(self.noise_columns)}
        return features | noise | {"label": label.split("|") if self.tags else f"class {label}"}


BEDS = {
    "adult:relationship": Bed("adult", 2000, "relationship"),
    "adult:workclass": Bed("adult", 1500, "workclass"),
    "cahousing:ocean": Bed("cahousing", 1500, "ocean_proximity"),
    "abalone:sex": Bed("abalone", 1000, "sex"),
    "credit:home": Bed("credit", 1500, "Home"),
    "wine-white:grade": Bed("wine-white", 1500),
    # Many classes
    "adult:occupation": Bed("adult", 3000, "occupation"),
    "adult:education": Bed("adult", 2000, "education", without=("education_num",)),
    "hpc:protocol": Bed("hpc", 1800, "protocol"),
    "abalone:rings": Bed("abalone", 1500),
    "letter:2000": Bed("letter", 2000),
    # Few rows
    "adult:300": Bed("adult", 300),
    "churn:350": Bed("churn", 350),
    "credit:500": Bed("credit", 500),
    "hpc:300": Bed("hpc", 300),
    "satellite:200": Bed("satellite", 200),
    "dna:300": Bed("dna", 300),
    "usps:600": Bed("usps", 600),
    # Noise
    "satellite:wrong": Bed("satellite", 1200, wrong_labels=0.3),
    "churn:wrong": Bed("churn", 1500, wrong_labels=0.3),
    "letter:noise": Bed("letter", 1500, noise_columns=30),
    "hpc:wide": Bed("hpc", 1200, noise_columns=300),
    # Few rows of tags
    "nlupp-banking:300": Bed("nlupp-banking", 300, tags=True),
    "nlupp-banking:800": Bed("nlupp-banking", 800, tags=True),
}
