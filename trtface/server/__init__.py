"""`trtface serve`: a live page, health, metrics and detection over HTTP."""
