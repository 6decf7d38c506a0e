"""Which folder? One user's messages that are not spam, as an index of multinomial counts."""

from collections.abc import Sequence

import numpy as np

from nbfilter.entry import HAM_ID, Entry, FolderClass
from nbfilter.features import Features, topical
from nbfilter.model.index import Index, with_room
from nbfilter.model.weighting import Floats, softmax

_SMOOTHING = 0.05
_SHARPNESS = 8.0
_SAMPLED = 300


class FolderModel:
    """Column 0 is ham, and column c is `classes[c - 1]`."""

    def __init__(self, classes: Sequence[FolderClass]) -> None:
        self.classes = [folder_class for folder_class in classes if folder_class.active]
        self.columns = {HAM_ID: 0} | {found.id: at + 1 for at, found in enumerate(self.classes)}
        self.messages = np.zeros(len(self.classes) + 1)
        self._features = np.zeros(len(self.classes) + 1)
        self._index = Index()
        self._rows: dict[int, int] = {}
        self._column_of = np.zeros(16, dtype=np.intp)

    @property
    def nbytes(self) -> int:
        return self._index.nbytes

    def apply(self, entry: Entry, added: bool) -> None:
        column = self.columns.get(entry.class_id)
        if column is None or not self.classes:
            return
        features = topical(entry.features)
        if added:
            row = self._rows[entry.id] = self._index.add(features, entry.identity)
            self._column_of = with_room(self._column_of, row + 1)
            self._column_of[row] = column
        else:
            self._index.remove(self._rows.pop(entry.id), features)
        self.messages[column] += 1 if added else -1
        self._features[column] += len(features) if added else -len(features)

    def posteriors(self, features: Features) -> Floats:
        features = topical(features)
        width = len(self.messages)
        at, rows, _ = self._index.postings(features, _SAMPLED)
        counts = np.bincount(at * width + self._column_of.take(rows), minlength=len(features) * width)
        rates = counts.reshape(-1, width) / (self._features + 1) * self._features.mean()
        return softmax(_SHARPNESS * np.log1p(rates / _SMOOTHING).mean(axis=0))
