"""Filter, the one API that every front end calls."""
