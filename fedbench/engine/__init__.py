"""What runs inside one cell. Nothing here imports MLflow, Optuna or the command line."""
