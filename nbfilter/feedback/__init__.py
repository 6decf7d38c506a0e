"""Learning from where people keep their mail."""
