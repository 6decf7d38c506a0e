"""How mail arrives, and how it is passed on."""
