"""A review bot's round."""
