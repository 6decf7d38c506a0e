"""Small made-up messages, each number a different one."""

_WORDS = {
    "spam": "winner prize casino bonus pills cheap offer claim lottery cash urgent free",
    "ham": "meeting agenda minutes lunch review draft thanks project schedule notes team monday",
    "receipts": "invoice order shipped total payment receipt tax parcel tracking billed card item",
}


def sample(kind, number=0):
    words = _WORDS[kind].split()
    body = " ".join(words[(number + step * (1 + number % 5)) % len(words)] for step in range(20))
    return (
        f"From: {words[0]}{number % 3}@{words[1]}.example\r\nTo: ann@example.org\r\n"
        f"Subject: {words[number % len(words)]} {words[2]}\r\nMessage-ID: <{number}@{words[1]}.example>\r\n"
        f"\r\n{body} {number}\r\n"
    ).encode()


def write_samples(folder, kind, count):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        (folder / f"{kind}{number:04}").write_bytes(sample(kind, number))
    return folder
