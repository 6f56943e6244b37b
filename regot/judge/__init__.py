"""Whether to trust a pose: what is measured, the rules, and their wording."""
