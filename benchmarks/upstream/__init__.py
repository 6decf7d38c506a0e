"""nbfilter behind rspamd or SpamAssassin, beside each of them alone."""
