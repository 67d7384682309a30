"""The tables, figures and MLflow runs that are derived from records."""
