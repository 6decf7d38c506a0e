"""The mathematics: it sees features and never mail."""
