"""From a message to its features."""
