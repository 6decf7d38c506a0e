"""Which spam model learns a lesson: everyone's, its user's private one, or both."""

from typing import NamedTuple

from nbfilter.entry import Steps
from nbfilter.model.margin import Example, calibrate, chance_of_spam, train
from nbfilter.model.spam import PrivateSpam, Recall, SharedSpam

# A user's lesson is not shared if the shared model gives its class less than this.
_DENIED_BELOW = 0.25
# Past this many of a class, a hint is kept only if it is news, which bounds a private model's growth.
_PLENTY = 300
_NO_NEWS_ABOVE = 0.998


class SpamLearner(NamedTuple):
    shared: SharedSpam
    recall: Recall
    with_counts: bool

    def for_everyone(self, example: Example, steps: Steps) -> None:
        steps.calibration = calibrate(self.shared, example, self.with_counts)
        steps.shared = train(self.shared, example, self.recall, self.with_counts)

    def for_user(self, own: PrivateSpam, example: Example, hint: bool, steps: Steps) -> tuple[bool, bool]:
        """Gives whether the shared model took it, and whether the private one did."""
        is_spam = example.is_spam
        if hint:
            is_shared = False
            is_private = own.messages[is_spam] < _PLENTY or self._belief(own, example) < _NO_NEWS_ABOVE
        else:
            public = (
                example._replace(evidence=self.shared.evidence(example.placed))
                if any(own.members)
                else example
            )
            # So no one user can turn what everyone else has taught.
            is_shared = not self.shared.is_ready() or self._belief(self.shared, public) >= _DENIED_BELOW
            is_private = not is_shared
            if is_shared:
                self.for_everyone(public, steps)
            if is_shared and any(own.members):
                example = example._replace(evidence=own.evidence(example.placed, counted_as=is_spam))
                is_private = self._belief(own, example) < _NO_NEWS_ABOVE
        if is_private:
            steps.private = train(own, example, self.recall, self.with_counts, counted=not is_shared)
        return is_shared, is_private

    def _belief(self, model: SharedSpam | PrivateSpam, example: Example) -> float:
        spam = chance_of_spam(model, example.evidence, self.with_counts)
        return spam if example.is_spam else 1 - spam
