"""Everything that a fit needs settled."""

from collections.abc import Iterator
from dataclasses import dataclass

from simsearch import progress
from simsearch.encoders import View
from simsearch.predictors.expansion import Expansion
from simsearch.predictors.rules import Rule
from simsearch.predictors.scaling import FitScaling, Scaler
from simsearch.predictors.training_set import TrainingSet
from simsearch.protocols import Similarity
from simsearch.similarities.landmarks import make_kernel
from simsearch.similarities.maps import Map
from simsearch.similarities.vectors import Rbf


@dataclass(frozen=True, eq=False)
class Setup:
    rule: Rule
    similarity: Similarity
    scaling: FitScaling
    sharpness: float | None
    """The kernel's exponent at the mean distance. None where the kernel has no width."""

    @property
    def choices(self) -> dict[str, object]:
        """The kernel's scaling and width, under the names of their settings."""
        choices: dict[str, object] = {"scaling": self.scaling}
        if self.sharpness:
            name = "sharpness" if isinstance(self.similarity, Rbf) else "decay"
            choices[name] = self.sharpness
        return choices

    def kernel(self, scaled: TrainingSet) -> Similarity:
        return make_kernel(self.similarity, scaled.features, self.sharpness, scaled.seed)

    def fit(self, view: View, training: TrainingSet) -> tuple[Rule, Map, Expansion]:
        """(the rule with all its settings, the scaling, the predictor on scaled features)."""
        with progress.step("Fitting"):
            scale = Scaler(view, training, self.similarity).fit(self.scaling)
            scaled = training.scaled(scale)
            fits: Iterator[tuple[Rule, Expansion]] = self.rule.fits(self.kernel(scaled), scaled, "final")
            rule, expansion = next(fits)
        return rule, scale, expansion
