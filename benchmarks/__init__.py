"""Measurements on public mail, beside other filters. Run them from the top of the source tree."""
