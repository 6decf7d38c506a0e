"""The listening side of SMTP, and its syntax."""
