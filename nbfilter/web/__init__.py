"""The HTTP listener and its dashboard."""
