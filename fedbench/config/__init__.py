"""From a suite file and command-line overrides to validated cells."""
