"""Made-up mail with a known class: each class has words of its own among many common ones."""

import random
from email.utils import formatdate

TOPICS = {
    "spam": "winner lottery prize pills cheap casino bonus claim million offer viagra unclaimed",
    "ham": "meeting agenda lunch tomorrow review draft minutes schedule thanks project notes",
    "receipts": "receipt order invoice total paid card shipping purchase item quantity tax subtotal",
    "travel": "flight boarding gate hotel itinerary departure seat baggage airport booking arrival terminal",
}
COMMON = (
    "the a of to and in is you that it for on with as this be at have from or by not but we can all "
    "one there more about if out so up what some them other than then now only its over also after first new"
)


def text(topic, number, length=60):
    pick = random.Random(f"{topic}{number}")
    own, common = TOPICS[topic].split(), COMMON.split()
    return " ".join(
        pick.choices((pick.choice(own), pick.choice(common), f"w{pick.randrange(3000)}"), (5, 4, 1))[0]
        for _ in range(length)
    )


def letter(topic, number=0, body=None, content_type="text/plain; charset=utf-8"):
    return (
        f"From: sender{number % 7}@{topic}.example\n"
        "To: ann@example.org\n"
        f"Subject: {text(topic, -number - 1, 5)}\n"
        f"Date: {formatdate(1_700_000_000 + 3600 * number)}\n"
        f"Message-ID: <{number}@{topic}.example>\n"
        f"Content-Type: {content_type}\n\n"
        f"{text(topic, number) if body is None else body}\n"
    ).encode()


def crlf_letter(topic, number=0):
    return letter(topic, number).replace(b"\n", b"\r\n")


def write_letters(folder, topic, count):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        (folder / f"{topic}{number:04}").write_bytes(crlf_letter(topic, number))
    return folder


def answers(model, user=None):
    return [model.classify(letter(topic, 900), user).posteriors for topic in TOPICS]


def train(model, topics=("spam", "ham"), each=20, user=None):
    for number in range(each):
        for topic in topics:
            model.learn(letter(topic, number), topic, user)
