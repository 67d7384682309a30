"""Built-in data sources, one a file, found by discovery."""
