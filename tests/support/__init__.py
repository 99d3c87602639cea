"""What lets the CUDA path be tested without a GPU."""
