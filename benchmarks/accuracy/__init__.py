"""How often nbfilter and its peers are right: `python -m benchmarks.accuracy CORPORA_DIR`."""
