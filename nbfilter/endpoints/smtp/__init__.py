"""The listening side of SMTP and LMTP, and their syntax."""
