"""Where the phones and words of a transcript lie in its audio."""
