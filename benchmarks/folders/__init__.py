"""How fast the daemon learns from folders, and what many users and much mail cost it."""
