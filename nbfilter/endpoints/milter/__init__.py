"""The milter protocol, by which Postfix and Sendmail ask for changes to mail that they are receiving."""
