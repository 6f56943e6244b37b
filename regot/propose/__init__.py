"""Finding the pose with no hint: proposals from features, votes and axes, ranked by one score."""
