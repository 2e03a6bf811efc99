"""Training. The only part of trtface that imports torch."""
