"""The packages that FedBench can run cells without."""

from importlib.util import find_spec

from fedbench.core.errors import InputError

OPTIONAL = {"mlflow": "MLflow", "optuna": "Optuna"}


def is_installed(package: str) -> bool:
    try:
        return find_spec(package) is not None
    except ImportError:  # An import hook may refuse the package.
        return False


def missing(package: str, needed_by: str) -> InputError:
    return InputError(f"{needed_by} needs {OPTIONAL[package]}, which is not installed. Run `pip install {package}`.")


def require(package: str, needed_by: str) -> None:
    if not is_installed(package):
        raise missing(package, needed_by)
