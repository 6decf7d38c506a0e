"""Measure the filter on labelled mail, with models that live only in memory."""
