"""Which spam model learns a lesson: everyone's, its user's private one, or both."""

from typing import NamedTuple

from nbfilter.entry import Steps
from nbfilter.model.margin import Example, calibrate, train
from nbfilter.model.spam import ENOUGH, PrivateSpam, Recall, SharedSpam
from nbfilter.model.weighting import logistic

# A user's lesson is shared if the shared model gives its class at least the first of these. Doubtful ones,
# which could push it step by step, are rationed; past the ration it must be as sure as the second.
_PLAUSIBLE, _SURE = 0.3, 0.99
_RATION, _RATION_SHARE = 3, 0.005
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
            belief = self._belief(self.shared, public)
            others = sum(self.shared.messages) - own.lessons_shared
            is_alone = others < 2 * ENOUGH
            has_ration = is_alone or own.doubts_shared < _RATION + _RATION_SHARE * others
            is_shared = not self.shared.is_ready() or belief >= (_PLAUSIBLE if has_ration else _SURE)
            is_private = not is_shared
            if is_shared:
                self.for_everyone(public, steps)
                own.lessons_shared += 1
                is_doubt = not is_alone and belief < _SURE
                # The private correction needs examples of both sides, even ones that are counted elsewhere.
                is_early = not self.shared.is_ready() and len(own.members[is_spam]) < _PLENTY
                if is_doubt or is_early or any(own.own_messages):
                    example = example._replace(evidence=own.evidence(example.placed, counted_as=is_spam))
                    is_private = is_doubt or is_early or self._belief(own, example) < _SURE
        if is_private:
            steps.private = train(own, example, self.recall, self.with_counts, counted=not is_shared)
        return is_shared, is_private

    def _belief(self, model: SharedSpam | PrivateSpam, example: Example) -> float:
        spam = logistic(model.log_odds(example.evidence, self.with_counts))
        return spam if example.is_spam else 1 - spam
