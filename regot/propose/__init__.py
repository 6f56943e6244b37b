"""Rough poses worth trying, one file a proposer."""
