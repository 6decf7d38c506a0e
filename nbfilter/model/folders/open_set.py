"""Does a message belong in a folder at all? Any counts give shares between 0 and 1.

Someone who drags four receipts into a folder has said nothing of the rest of their mail, so the likeliest
folder may still be wrong. Until ham can speak for itself, a folder must show that it knows this message's
uncommon words, subject or sender; otherwise its probability goes to ham.
"""

import numpy as np

from nbfilter.features import HASH_BITS, Features, Group
from nbfilter.model.arithmetic import Floats, Whole
from nbfilter.model.parameters import OpenSet

_TELLING = np.array([[Group.WORD], [Group.SUBJECT], [Group.SENDER]], dtype=np.uint32)


def kept_shares(
    features: Features, counts: Floats, messages: Floats, holders: Whole, known: int, rule: OpenSet
) -> Floats:
    """The share of its probability that each class keeps. Column 0 is ham, which keeps all.

    `counts` is by feature and class. Of all the `known` messages, `holders` have each feature.
    """
    elsewhere = np.maximum(known - messages, 0.0)
    # From here the features lie along each row, where numpy is quickest.
    inside, most = counts.T, elsewhere[:, None]
    rarity = np.minimum(np.maximum(holders.astype(np.float64) - inside, 0.0), most)
    rarity = np.square(1.0 - np.log(rarity + 1.0) / np.log(most + 2.0))
    familiar = inside / (inside + (rule.familiar + rule.familiar_share * messages)[:, None])
    members = np.equal(features >> HASH_BITS, _TELLING).astype(np.float64)
    coverage = (rarity * familiar).dot(members.T) / (rarity.dot(members.T) + rule.paddings)
    words, subject, sender = coverage.T
    sharpness = 1 + rule.gain * elsewhere / (elsewhere + rule.half_gain)
    log_odds = rule.bias + sharpness * (rule.words * words + rule.subject * subject) + rule.sender * sender
    log_odds += rule.past_telling * np.maximum(sharpness * words - rule.telling, 0)
    ham_beside = rule.ham_weight * messages[0] / (np.minimum(messages, rule.largest) + rule.size_padding)
    kept: Floats = 1 - 1 / (1 + ham_beside**2) / (1 + np.exp(log_odds))
    kept[0] = 1
    return kept
