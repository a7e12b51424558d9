"""Turn Evidence into a Failure. `stages.py` has the order in which the rules are tried."""
