"""Where a Guardian's records are kept, and the order of writes that makes a crash harmless."""
