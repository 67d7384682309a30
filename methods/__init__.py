"""Built-in methods, one a file. They use only what `fedbench` exports, and are found by discovery."""
