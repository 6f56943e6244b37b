"""Many scans in one frame: which pairs to try, the pose graph, the tracker, the result."""
