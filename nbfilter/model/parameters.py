"""Every tuned number of the model, with what it buys. A table that leaves out a group raises ValueError.

`python -m benchmarks.ablation` measures the parts. A folder signal's own numbers are in its row, in
`folders/signals.py`.
"""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct, field

from nbfilter.features import Group
from nbfilter.model.arithmetic import Floats

Weights = Mapping[Group, float]


def by_group(weights: Weights) -> Floats:
    """As an array. A group that is to count for nothing must say so with a zero."""
    if missing := [group.name for group in Group if group not in weights]:
        raise ValueError(f"model/parameters.py gives no weight to the feature group {', '.join(missing)}")
    return np.array([weights[group] for group in Group], dtype=np.float64)


def _column(at: int) -> Weights:
    return {group: row[at] for group, row in _GROUP_WEIGHTS.items()}


# What a feature of each group weighs, beside a word of the body.
# fmt: off
_GROUP_WEIGHTS = {
    #                   linear (stored)  counts  folders
    Group.WORD:        (1.0,             1.0,    1.0),
    Group.SUBJECT:     (2.0,             0.2,    1.0),
    Group.HEADER:      (0.6,             0.9,    0.35),
    Group.STRUCTURE:   (0.65,            0.3,    0.2),
    Group.SENDER:      (0.1,             0.0,    0.4),
    Group.RECIPIENT:   (0.0,             0.0,    0.3),
    Group.THREAD:      (0.0,             0.0,    0.3),
    Group.PLUGIN:      (2.0,             0.3,    0.2),
    Group.PAIR:        (0.85,            0.65,   0.0),
    Group.HEADER_PAIR: (2.0,             1.4,    0.0),
    Group.GRAM:        (1.25,            0.3,    0.0),
}
# fmt: on


class Stored(Struct, frozen=True):
    """The ledger's steps are replayed with these. After a change, raise `version`: every database then asks
    for a rebuild. A weight for a new group is no change.
    """

    version: int = 1
    linear_groups: Weights = field(default_factory=lambda: _column(0))
    # A group's features weigh (their number + padding) ** power each, so a long body cannot drown the header,
    # and a group of two or three features cannot decide alone.
    size_padding: float = 12.0
    linear_power: float = -0.2


class SpamScoring(Struct, frozen=True):
    """From counts and weights to log-odds. These may change at any time."""

    count_groups: Weights = field(default_factory=lambda: _column(1))
    # Nearer to -1 than the linear model's: features are far from independent, so their terms are averaged.
    count_power: float = -0.7
    # The counts' weight beside the linear model's.
    count_weight: float = 0.52
    # What a feature that one side has had once, and the other never, says for that side, in log-odds. Spam
    # borrows the words of good mail more than the reverse. Past one, a count's log is multiplied by `growth`.
    first_in_ham: float = 6.0
    first_in_spam: float = 4.6
    growth: float = 1.25
    # The terms are averaged over the known features to this power, and over all features to the rest of 1. So
    # unseen features, which are most of them in a young model, dilute the others only in part.
    known_power: float = 0.38
    # Both sides' counts are brought to one scale, this far from the smaller side's towards the larger's.
    # So the ratio of what was taught is no prior.
    scale_share: float = 0.33
    # Features added to each side's total, so that the first few messages do not set the scale.
    scale_padding: int = 1000
    # Log-odds for one unit of score. It is not learned, since the lessons are no fair sample of the mail.
    slope: float = 7.0
    # It takes more than one lesson to junk strangers' mail. Score from features that just one spam has had
    # shows how far a verdict rests on that lesson. So what passes `lone_allowed` is taken off `lone_discount`
    # times, though only down to the log-odds `lone_floor`, which is `unsure`. Half applies at `lone_onset`
    # learned spam: at first, single lessons are all there is.
    lone_discount: float = 1.25
    lone_allowed: float = 0.12
    lone_floor: float = 3.5
    lone_onset: float = 100.0
    # Scores are multiplied by (n + start) / (n + start + lag), with n messages on the smaller side.
    maturity_start: float = 0.3
    maturity_lag: float = 0.35
    # With fewer messages than this of spam, or of the rest, nothing is called spam.
    enough: int = 5


class Prior(Struct, frozen=True):
    """Score that is given in advance, to make up for what the lessons leave out.

    The lean is the natural log of the ratio between the sides' messages. A side with at most `scarce_below`
    messages is scarce in full.
    """

    scarce_below: float = 25.0
    # Little-known ham looks less like itself. This much for each unit of lean, up to `ham_most_lean`, coming
    # in up to a lean of `ham_onset`, and fading with the number of ham to the power `ham_fading`.
    scarce_ham: float = 0.41
    ham_onset: float = 2.0
    ham_most_lean: float = 2.5
    ham_fading: float = 0.3
    # If all good lessons were corrections, each past the first few stands for this many more. Without it, ham
    # stays scarce for someone who teaches only mistakes, and half of their spam is missed.
    first_mistakes: int = 12
    mistake_stands_for: float = 16.0
    # The same for spam, at a lean of 1. Spam varies more, so there is more for each unit past `spam_onset`,
    # which fades past `very_scarce_below` messages.
    scarce_spam: float = 0.3
    very_scarce_spam: float = 0.32
    spam_onset: float = 2.0
    very_scarce_below: float = 20.0
    spam_fading: float = 0.25
    # Good mail is trained to a wider margin than spam, which this evens out.
    even: float = 0.04
    # Good mail of a kind never seen is what gets junked, and a user who has taught much has fewer such kinds
    # left. So up to this much more, coming in past that many lessons, unless `missed_spam` gives more.
    well_taught: float = 0.225
    well_taught_from: float = 1000.0
    # Someone who only moves mistakes never teaches the spam that was caught, so all spam scores too low. This
    # much when every spam lesson was a miss, falling off quickly with that share; `young` more while spam is
    # scarce.
    missed_spam: float = 0.395
    missed_power: float = 3.0
    missed_padding: float = 0.5
    young: float = 0.2
    # Both are safe only once good mail is known, and half applies at this many messages: anyone's for `even`,
    # and the user's own for `missed_spam`.
    known_ham: float = 10.0


class Padding(Struct, frozen=True):
    """A stretch of the text is scored by itself. The robustness benchmark measures what this catches."""

    # In words: the shortest stretch, and the least text beside it.
    shortest: int = 10
    least_padding: int = 50
    # The log-odds for ham that the text beside it must have. The rest of a good advertisement has less.
    least_pull: float = 2.6
    # This share of the mean word's weight is taken off each word while the stretch is sought.
    centring: float = 0.5
    # Log-odds that are taken off a stretch, with `for_shortness` divided by its words. They are the least at
    # which no more good mail is junked. There are far more stretches in the middle to pick from.
    at_an_end: float = 1.5
    in_the_middle: float = 4.4
    for_shortness: float = 40.0
    # A stretch must pass the `unsure` threshold by this much to make its message `unsure`.
    doubt: float = 0.5
    # Keeps such messages in the order of their stretches.
    spread: float = 0.02
    # To save time, the text is searched only if the rest of the message, and `word_gain` times the words that
    # speak for spam, reach the log-odds `least_promise`. That spares most good mail, and few pitches.
    word_gain: float = 3.0
    least_promise: float = 3.2
    # Likewise a stretch is scored only if it could count with its words' weights multiplied by `gain`
    # and by the root of how much shorter it is, and `slack` added.
    gain: float = 1.5
    slack: float = 3.5


class SpamTraining(Struct, frozen=True):
    """These shape only the lessons to come."""

    # The score to which a lesson is trained. Good mail is kept further from the middle.
    ham_margin: float = 1.2
    spam_margin: float = 1.0
    # The most that one lesson may move its own score, which keeps a wrong label from doing much harm.
    most_amount: float = 1.45
    # A spam lesson takes only this share of its amount at first, and the rest as later lessons revisit it. So
    # one move does little to strangers' mail: a fifth as much, when a newsletter is junked. Half of the
    # cut applies at `first_spam_onset` learned spam.
    first_spam_share: float = 0.05
    first_spam_onset: float = 50.0
    # The counts are trusted this far, so that the linear model makes up a little more than they lack.
    count_share: float = 0.75
    # Earlier messages that are trained again after a hard one, and how strongly the latest are favoured. A
    # message's identity has bytes for eight draws.
    revisits: int = 8
    recency: float = 3.5
    # After this many lessons of one side in a row, each revisits the other side.
    long_run: int = 50


class Sharing(Struct, frozen=True):
    """Which of a user's lessons go to the shared model, and which to their own."""

    # Once the others have shared this many lessons, no user may have more of one side than that.
    quota_from: int = 1000
    # A shared lesson is private as well if it still scores less than this for its side.
    taken_in: float = 0.65
    # Past `plenty` of a side, a lesson that scores `no_news` adds only to a private model's size.
    plenty: int = 300
    no_news: float = 0.9


class Review(Struct, frozen=True):
    """Whether other users contradict one. A review takes about a tenth of a second."""

    # A user is due when their lessons since the last review weigh this much. Each weighs 1; `newcomer` before
    # their first review; or `surprise` if the shared counts had it on the wrong side.
    due_at: int = 300
    newcomer: int = 5
    surprise: int = 30
    # A large site waits up to this many times as long.
    most_patience: float = 5.0
    # Users who are compared at one time, and the lessons drawn from each side of each.
    panel: int = 12
    sample: int = 40
    # Mail of different kinds seldom has this cosine.
    similar: float = 0.1
    # The nearest this many users vote, and those against must outweigh the rest by this factor.
    voters: int = 5
    majority: float = 2.0
    # What it counts if only one user is against a spam lesson; and the votes of lessons with no user.
    lone: float = 0.5
    postmaster_votes: int = 2
    # A side is discounted from this share of contradicted lessons, and at least `fewest`. Careful users have
    # up to 0.05, and one with two good messages in every five of Junk has about 0.2.
    discounted_from: float = 0.15
    restored_below: float = 0.08
    fewest: float = 3.0
    # Lessons since the last review are withdrawn from this share, whatever their teacher's standing.
    withdrawn_from: float = 0.4
    # After a withdrawal, other people's lessons since are trained again, up to this many changes back.
    retrained: int = 3000
    # A user who has this many times their quota in the shared model is cut back to it.
    trimmed_from: float = 2.0


class Senders(Struct, frozen=True):
    """What a user's history with a sender takes off the log-odds of spam."""

    # For one good message, for each unit of the log of their number, and at most.
    first_credit: float = 2.0
    credit_growth: float = 1.0
    most_credit: float = 6.0
    written_to: float = 3.0
    # The share of those that mail gets if nothing shows that it is really from that sender.
    unproven_share: float = 0.25
    # A stranger at a domain that has sent only good mail by this route; half of it after `domain_padding`.
    domain: float = 1.5
    domain_padding: float = 3.0
    # An answer to the user's own message, and to other good mail.
    reply: float = 4.0
    thread: float = 2.0
    # One move to Junk settles a sender, and it takes one more from each of these numbers of good messages.
    one_more_move_from: tuple[int, ...] = (1, 10)
    # Added for a good sender's name on a strange address. The default thresholds for unsure and for spam are
    # 5.6 apart, so this alone never junks what would have been ham. It meets 0.8% of good mail.
    borrowed_name: float = 2.0
    # A name that good mail has borne from more addresses than this is no one person's.
    most_addresses: int = 2
    # Nor are these. They are written as `Origin.name` reads them: words in lower case.
    common_names: tuple[str, ...] = (
        *(
            "support",
            "customer support",
            "technical support",
            "support team",
            "help",
            "helpdesk",
            "help desk",
        ),
        *("service", "customer service", "customer care", "info", "contact", "team", "office", "sales"),
        *("admin", "administrator", "webmaster", "postmaster", "root", "security", "marketing", "hr"),
        *("billing", "accounts", "accounting", "orders", "news", "newsletter", "notifications", "alerts"),
        *("noreply", "no reply", "do not reply", "mailer daemon", "mail delivery system"),
        "mail delivery subsystem",
    )


class FolderScoring(Struct, frozen=True):
    """The look-up that all folder signals start from."""

    # A group that weighs nothing is not indexed.
    groups: Weights = field(default_factory=lambda: _column(2))
    # Added to a group's size before it is scaled: one rare word says less than one rare address.
    padding: float = 1.0
    prose_padding: float = 2.0
    # Only the latest this many of each class are held, so a huge mailbox costs no more than a large one.
    window: int = 1500
    # Of a feature that more messages hold, a sample of this many is looked at.
    sample: int = 300
    # Stands in for each feature's rarity in a message that was learned with no look-up.
    typical_rarity: float = 0.3
    smoothing: float = 0.05
    # A class counts as having this share of the usual number of features more, so a tiny one is not favoured.
    size_padding: float = 0.1
    # Scales the linear signal while it is trained.
    sharpness: float = 4.0
    # Once this many lessons are held, only one in `thinning` of those taught in bulk is scored in full. The
    # calibration needs about so many: with 500, the log loss on lokay-m is 8% higher.
    all_scored: int = 1000
    thinning: int = 8
    # The rest train the linear signal alone. Their look-up takes a smaller sample, which did as well as 300,
    # and may miss this many of the latest lessons, so that those can be indexed together.
    passing_sample: int = 30
    passing_lag: int = 16
    # Such a lesson is a correction if that signal gave the other classes this much.
    missed_from: float = 0.5
    # Of a mass move, after this many in a row the rest train nothing.
    long_run: int = 100
    # Messages that a folder needs before mail is filed there.
    enough: int = 2
    has_reliability_curve: bool = True


class Filing(Struct, frozen=True):
    """What the way that a folder is used says about filing there."""

    # A folder is dormant once its latest mail is this much older than the user's. Real folders often rest for
    # a year, and sleeping then costs a point of accuracy.
    # The user's latest is the date this far from the top, so a wrong Date or two do not count.
    dormant_days: int = 550
    newest: int = 3
    # With this many messages, all from one sender, a folder is that sender's. Others' mail gets at most
    # `others_at_most`, which is too little to be filed, though the folder may remain the likeliest.
    one_sender_from: int = 3
    others_at_most: float = 0.55
    # While it holds the sender's latest `run` messages, their next gets at least this, whatever it is about.
    run: int = 4
    sender_at_least: float = 0.95
    # Mail that is taken back out raises a folder's threshold, by at most this share of the way to 1, and by
    # half of that for `half_caution` messages. Each counts half after `forgiven_after` more have gone in.
    most_caution: float = 0.9
    half_caution: float = 3.7
    forgiven_after: float = 10.0


class OnlyMistakes(Struct, frozen=True):
    """Calibration for someone whose lessons are all mistakes, from which none can be learned.

    The signals' weights are a softmax regression's, on real mailboxes that were taught in that way.
    """

    # Added to the weights of the signals of these names.
    signals: Mapping[str, float] = field(
        default_factory=lambda: {
            "counts": 0.2,
            "linear": 2.0,
            "likeness": 1.8,
            "recent": -0.5,
            "activity": 0.1,
            "sender": 0.2,
            "size": 0.3,
        }
    )
    # Added to ham's log-odds: the mail that rightly stayed in INBOX was never taught.
    ham: float = 2.7
    # A guess that is too weak to file is seldom right, and is never put right. Below `weak_below`, the
    # log-odds that a message belongs in any folder fall faster, by this share.
    weak_below: float = 0.7
    steeper: float = 0.6
    # Half of all this applies at this many lessons. Everyone's first few are mistakes.
    onset: float = 8.0


class OpenSet(Struct, frozen=True):
    """Whether a message belongs in a folder at all.

    The weights are a logistic regression's, on four examples from each of many folders of real mailboxes.
    """

    bias: float = -3.6
    words: float = 5.0
    subject: float = 7.0
    sender: float = 2.8
    # Added to the size of each of those three, so that a very short text is not known by chance.
    paddings: tuple[float, float, float] = (3.0, 1.0, 0.1)
    # Unrelated mail hardly ever has more of its words known than this, so the excess counts heavily.
    telling: float = 0.42
    past_telling: float = 15.0
    # A folder half knows a feature that this many of its messages hold, and this share of them more.
    familiar: float = 0.6
    familiar_share: float = 0.01
    # The more other mail is known, the better common words are told apart: half the gain at `half_gain`.
    gain: float = 1.6
    half_gain: float = 15.0
    # The rule fades as ham can speak for itself: by half when ham, times this, equals the folder's size
    # (at most `largest`) plus `size_padding`.
    ham_weight: float = 3.0
    largest: float = 60.0
    size_padding: float = 5.0


class NearDuplicates(Struct, frozen=True):
    """Close copies of a message that someone had to correct."""

    remembered: int = 1000
    # The share of their pairs of words that two messages have in common: from one sender, and from two.
    alike: float = 0.6
    alike_from_strangers: float = 0.9
    # Two senders' messages need this many pairs, as a stock phrase or the preface to ciphertext has fewer.
    long_enough: int = 24
    # A pair that this many messages of the other side hold is a template or a banner, and is not compared.
    template_from: int = 1
    # The whole text with this many more pairs, as from a greeting and a reference, is a copy in any case.
    most_added: int = 6
    # With fewer pairs than this left, nothing else is.
    fewest_telling: int = 4
    # The log-odds that a correction is worth. Against stronger evidence it only takes the lead, by `lead`,
    # since a correction can be a slip.
    worth: float = 3.5
    lead: float = 0.2
    # Keeps copies in the order of their own scores.
    spread: float = 0.1
    # In a folder it leads by this factor and no more, as people do file copies in different folders.
    folder_lead: float = 1.05


class Calibration(Struct, frozen=True):
    # A step is 1 / sqrt(lessons + settling) long.
    settling: int = 100
    # Lessons at a knot of the reliability curve for it to be half believed.
    prior_lessons: int = 8
    # Someone who teaches only mistakes shows nothing of how often verdicts are right. So what was learned
    # applies from the first share of lessons that had the right verdict, and in full from the second.
    trusted_from: float = 0.1
    trusted_fully: float = 0.3
    trust_padding: int = 20
    # The curve leaves the other classes at least this share of their probability.
    least_rest: float = 0.1


class UpstreamWeights(Struct, frozen=True):
    """What another filter's verdict and score, and a verifier's results, add to the log-odds of spam."""

    # A verdict of spam is final until the filter has accused this many good messages.
    doubted_from: int = 2
    # It then weighs the log of how rarely good mail is accused, times `verdict` and `a_point` for each point.
    # Behind rspamd on spamassassin, twice these junked 2 more good messages and caught 1 more spam.
    verdict: float = 0.5
    a_point: float = 0.05
    most_points: int = 15
    good_padding: int = 100
    # Scores short of a verdict are learned in bands that start at these points.
    bands: tuple[int, ...] = (1, 2, 3, 4)
    # A band or a failure weighs this share of its log-likelihood ratio, since the model sees much the same.
    # In that trial it caught 10 more spam than a share of 0, and junked 4 more good messages.
    sign: float = 0.5
    padding: int = 20
    # The default thresholds are 5.6 apart, so a band and a failure together never junk what was ham.
    most_for_a_sign: float = 2.5


class Parameters(Struct, frozen=True):
    stored: Stored = Stored()
    spam: SpamScoring = SpamScoring()
    prior: Prior = Prior()
    padding: Padding | None = Padding()
    training: SpamTraining = SpamTraining()
    sharing: Sharing = Sharing()
    review: Review = Review()
    senders: Senders | None = Senders()
    upstream: UpstreamWeights = UpstreamWeights()
    folders: FolderScoring = FolderScoring()
    filing: Filing = Filing()
    only_mistakes: OnlyMistakes | None = OnlyMistakes()
    open_set: OpenSet | None = OpenSet()
    near_duplicates: NearDuplicates = NearDuplicates()
    calibration: Calibration = Calibration()
