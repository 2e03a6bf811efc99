"""What is made of frames and their faces."""
