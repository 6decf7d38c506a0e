"""Mail on disk: Maildirs, mboxes and message files."""
