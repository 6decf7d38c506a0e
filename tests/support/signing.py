"""Sign mail with DKIM and verify it, with a key made on the spot and no DNS."""

import re
from base64 import b64encode

import dkim
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat


class Signer:
    """Signatures are simple/simple, so any change to a signed header or to the body breaks them."""

    def __init__(self):
        key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
        self._private = key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
        public = key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        self._record = b"v=DKIM1; k=rsa; p=" + b64encode(public)

    def sign(self, raw):
        """The message with CRLF line ends and a signature in front."""
        raw = re.sub(rb"\r?\n", b"\r\n", raw)
        strict = (b"simple", b"simple")
        return dkim.sign(raw, b"test", b"example.net", self._private, canonicalize=strict) + raw

    def verifies(self, raw):
        """Line ends may be LF, as in a Maildir. An mbox `From ` line is ignored."""
        return dkim.verify(raw, dnsfunc=lambda name, timeout: self._record)
