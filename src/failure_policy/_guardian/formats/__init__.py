"""Earlier formats. No other code knows an old shape."""
