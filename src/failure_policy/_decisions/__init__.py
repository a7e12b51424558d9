"""What to do about a Failure. Everything here is a pure function or a frozen value."""
