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
from nbfilter.model.spam.scoring import PrivateSpam, Recall
from nbfilter.model.spam.training import Example, is_clear, margin, train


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
    own: PrivateSpam, examples: Sequence[Example], shared: Sequence[bool], recall: Recall
) -> list[Learned]:
    """`examples` hold the evidence of the user's own model, and `shared` says which are everyone's."""
    rule, has_own = own.parameters.sharing, any(own.members)
    public = [e._replace(evidence=own.shared.evidence(e.vector)) for e in examples] if has_own else examples
    offered = list(compress(public, shared))
    in_public = dict(
        zip((each.entry_id for each in offered), train(own.shared, offered, recall), strict=True)
    )
    for each in offered:
        own.lessons_shared[each.is_spam] += 1
    private = []
    for example, is_shared in zip(examples, shared, strict=True):
        is_spam = example.is_spam
        if not is_shared:
            if own.messages[is_spam] < rule.plenty or margin(own, example.evidence, is_spam) < rule.no_news:
                private.append(example)
        elif len(examples) > 1 and is_clear(own, example.evidence, is_spam):
            continue
        # The private model makes up for what other people's lessons keep the shared one from taking in.
        elif has_own or (in_public[example.entry_id] and own.others_shared):
            evidence = own.evidence(example.vector, counted_as=is_spam)
            if margin(own, evidence, is_spam) < rule.taken_in:
                private.append(example._replace(evidence=evidence, is_counted=False))
    in_private = dict(zip((each.entry_id for each in private), train(own, private, recall), strict=True))
    # By the counts, since the linear weights come to agree with a few wrong lessons at once.
    return [
        Learned(
            in_public.get(e.entry_id, ()), in_private.get(e.entry_id), (e.evidence.counts > 0) != e.is_spam
        )
        for e in public
    ]
