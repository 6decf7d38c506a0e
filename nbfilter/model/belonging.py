"""Does a message belong in a folder at all?

Someone who drags four receipts into a folder has said nothing of the rest of their mail, so the likeliest
folder may still be wrong. Until ham can speak for itself, a folder must show that it knows this message's
uncommon words, subject or sender; otherwise its probability goes to ham. The figures are a logistic
regression's, on four examples from each of many folders of real mailboxes.
"""

import numpy as np
from numpy.typing import NDArray

from nbfilter.features import Features, Group, group_edges
from nbfilter.model.plain import Whole
from nbfilter.model.weighting import Floats

_GROUPS = ((Group.WORD, 3.0), (Group.SUBJECT, 1.0), (Group.SENDER, 0.1))
_BIAS = -3.6
# Unrelated mail hardly ever has more of its words known than this.
_TELLING = 0.42


def kept_shares(
    features: Features, counts: Whole, messages: Floats, holders: NDArray[np.int32], known: int
) -> Floats:
    """The share of its probability that each class keeps. Column 0 is ham, which keeps all.

    `counts` is by feature and class. Of all the `known` messages, `holders` have each feature.
    """
    edges = group_edges(features)
    elsewhere = np.maximum(known - messages, 0)
    coverage = []
    for group, padding in _GROUPS:
        span = slice(edges[group], edges[group + 1])
        inside = counts[span]
        outside = np.clip(holders[span, None] - inside, 0, elsewhere)
        rarity = (1 - np.log(outside + 1) / np.log(elsewhere + 2)) ** 2
        familiar = inside / (inside + 0.6 + 0.01 * messages)
        coverage.append((rarity * familiar).sum(axis=0) / (rarity.sum(axis=0) + padding))
    words, subject, sender = coverage
    # The more other mail is known, the better common words are told apart, and the more the rest say.
    sharpness = 1 + 1.6 * elsewhere / (elsewhere + 15)
    log_odds = _BIAS + sharpness * (5 * words + 7 * subject) + 2.8 * sender
    log_odds += 15 * np.maximum(sharpness * words - _TELLING, 0)
    need = 1 / (1 + (3 * messages[0] / (np.minimum(messages, 60) + 5)) ** 2)
    kept: Floats = 1 - need / (1 + np.exp(log_odds))
    kept[0] = 1
    return kept
