"""SpamAssassin's spamd protocol: the listener, and the client that our own commands use."""
