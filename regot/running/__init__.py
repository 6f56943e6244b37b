"""The runner of `batch`, `compare` and `merge`: jobs, their journal, and where they run."""
