"""The places that accepted mail is handed to."""
