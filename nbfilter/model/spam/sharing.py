"""Which spam model learns a user's lesson: everyone's, their private one, or both. Nothing here fails.

What the shared model thinks of a message never decides whether it may learn it, as that would lock its first
errors in. Only the teacher's standing and share do.
"""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from nbfilter.entry import Amounts
from nbfilter.model.parameters import Sharing
from nbfilter.model.spam.rounds import Trainer, weigh_all, weigh_learned
from nbfilter.model.spam.scoring import PrivateSpam
from nbfilter.model.spam.training import Example, is_clear, margin


class Learned(NamedTuple):
    """A lesson's steps in each model. `private` is None unless the user's own model took it.

    It `is_surprise` if the shared counts had it on the wrong side.
    """

    shared: Amounts
    private: Amounts | None
    is_surprise: bool


def is_offered(is_spam: bool, hint: bool, junks: bool) -> bool:
    """Mail that is left alone says something to others only if its owner does not leave spam alone."""
    return not hint or (junks and not is_spam)


def quota(others: int, rule: Sharing) -> float:
    """How many lessons of each side one user may have in the shared model, beside `others` from the rest."""
    return others if others >= rule.quota_from else math.inf


def learn(
    own: PrivateSpam, examples: Sequence[Example], shared: Sequence[bool], trainer: Trainer
) -> list[Learned]:
    """`examples` hold the evidence of the user's own model, and `shared` says which are everyone's."""
    public = examples
    if any(own.members):
        found = weigh_all(own.shared, [each.features for each in examples])
        public = [
            e._replace(evidence=part.evidence[at]) for e, (part, at) in zip(examples, found, strict=True)
        ]
    offered = list(compress(public, shared))
    in_public = trainer.train(own.shared, offered)
    for each in offered:
        own.lessons_shared[each.is_spam] += 1
    in_private = trainer.train(own, _private(own, examples, in_public))
    # By the counts, since the linear weights come to agree with a few wrong lessons at once.
    return [
        Learned(
            in_public.get(e.entry_id, ()), in_private.get(e.entry_id), (e.evidence.counts > 0) != e.is_spam
        )
        for e in public
    ]


def _private(own: PrivateSpam, examples: Sequence[Example], in_public: dict[int, Amounts]) -> list[Example]:
    """Those for the user's own model, once the shared one has learned its part."""
    rule, chosen, doubtful = own.parameters.sharing, [], []
    for each in examples:
        if each.entry_id not in in_public:
            is_scarce = own.messages[each.is_spam] < rule.plenty
            if is_scarce or margin(own, each.evidence, each.is_spam) < rule.no_news:
                chosen.append(each)
        elif len(examples) > 1 and is_clear(own, each.evidence, each.is_spam):
            continue
        # The private model makes up for what other people's lessons keep the shared one from taking in.
        elif any(own.members) or (in_public[each.entry_id] and own.others_shared):
            doubtful.append(each)
    if doubtful:
        weighed = weigh_learned(own, [e.features for e in doubtful], [e.is_spam for e in doubtful])
        chosen += [
            each._replace(evidence=evidence, is_counted=False)
            for each, evidence in zip(doubtful, weighed.evidence, strict=True)
            if margin(own, evidence, each.is_spam) < rule.taken_in
        ]
    return sorted(chosen, key=lambda each: each.entry_id)
