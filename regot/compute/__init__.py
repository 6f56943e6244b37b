"""What all numerical code stands on: compiling, vector lanes, threads, remembered work."""
