"""Logs of past attempts, and what a policy would have done to them."""
