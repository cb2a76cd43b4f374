"""The checks on an encoder."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from simsearch.encoders.costly import is_costly
from simsearch.numeric.arrays import Array, Features, dense, objects
from simsearch.testing.subjects import Subject, expect, expect_close, read_only

_ONLY_IF_COSTLY = ("encode_queries", "passages", "thumbnails")
_LONG_TEXT = " ".join(f"This is sentence number {number} of a long text." for number in range(200))


class EncoderSubject(Subject):
    """An encoder, fitted on half of the values so that it meets new ones."""

    def fit(self) -> tuple[Any, Mapping[str, Any]]:
        return self.plugin, dict(self.plugin.fit(read_only(self.inputs[: self.inputs.shape[0] // 2])))

    def answer(self, model: tuple[Any, Mapping[str, Any]], inputs: Array) -> Array:
        encoder, state = model
        return _as_array(encoder.encode(inputs, state))

    def output(self) -> tuple[Array, tuple[int, ...]]:
        width = self.answers.shape[-1] if self.answers.ndim == 2 else 1
        return self.answers, (self.inputs.shape[0], width)

    def check_features(self) -> None:
        expect(
            (self.answers != self.answers[0]).any(),
            "Every row gets the same features. If it needs input of another form, give it a method examples().",
        )
        if getattr(self.plugin, "unit", False):
            lengths = np.linalg.norm(self.answers, axis=1)
            expect(lengths.max() < 1.001, f"It says unit = True, but a row has the length {lengths.max():.3g}.")

    def check_sections(self) -> None:
        if hasattr(self.plugin, "sections"):
            widths = list(self.plugin.sections(self.model[1]))
            total = self.answers.shape[1]
            expect(
                sum(widths) == total and min(widths) > 0,
                f"Its sections have the widths {widths}, which must be above 0 and add up to its {total} features.",
            )

    def check_costly(self) -> None:
        offered = [name for name in _ONLY_IF_COSTLY if hasattr(self.plugin, name)]
        expect(not offered or is_costly(self.plugin), f"It has {' and '.join(offered)}, which needs costly = True.")
        if "encode_queries" in offered:
            self._queries_are_like_items()
        if "passages" in offered:
            self._passages_lie_in_their_texts()
        if "thumbnails" in offered:
            self._thumbnails_are_data()

    def _queries_are_like_items(self) -> None:
        queries = _as_array(self.plugin.encode_queries(self.inputs.copy(), self.model[1]))
        expect(queries.shape == self.answers.shape, f"encode_queries gave {queries.shape}, not {self.answers.shape}.")
        expect(np.isfinite(queries).all(), "encode_queries returned NaN or infinity.")
        alone = _as_array(self.plugin.encode_queries(self.inputs[:1].copy(), self.model[1]))
        expect_close(alone, queries[:1], "A query alone and in a batch gets different features")

    def _passages_lie_in_their_texts(self) -> None:
        is_embedding = self.plugin.accepts == "text" and getattr(self.plugin, "unit", False)
        expect(is_embedding, 'passages needs accepts = "text" and unit = True.')
        texts = objects([*self.inputs, _LONG_TEXT])
        spans = self.plugin.passages(texts, self.model[1])
        if spans is None:
            return
        expect(len(spans) == len(texts), f"passages gave {len(spans)} answers for {len(texts)} texts.")
        for text, own in zip(texts, spans, strict=True):
            for start, end in own:
                expect(0 <= start < end <= len(text or ""), f"The passage ({start}, {end}) is not within its text.")

    def _thumbnails_are_data(self) -> None:
        thumbnails = list(self.plugin.thumbnails(self.inputs.copy()))
        expect(len(thumbnails) == len(self.inputs), f"thumbnails gave {len(thumbnails)} for {len(self.inputs)} rows.")
        for each in thumbnails:
            expect(
                each is None or str(each).startswith("data:image/"), "A thumbnail must be a data:image/ URL or None."
            )


def _as_array(features: Features) -> Array:
    return dense(features.tocsr() if hasattr(features, "tocsr") else features)
