"""The ledger and everything else that is kept on disk."""
