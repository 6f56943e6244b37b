"""One pair of scans, from proposals to a judged pose: settle, rank, refine, assess."""
