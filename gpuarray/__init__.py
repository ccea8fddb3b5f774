"""NumPy's answers, on any GPU, at the speed of memory."""
