"""Built-in suites, one YAML file a table or figure."""
