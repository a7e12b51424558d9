"""Run the caller's functions and processes: the attempt loop, clocks and logging."""
