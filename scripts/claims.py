"""What the two papers claim, as comparisons between entries of the built-in suites."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from evidence import Comparison, Source

from fedbench.config.suite import load

REPORTED_TABLES = ("table4_1", "table4_2", "table4_3", "isfedvae_table")
TOLERANCE = 2  # points between a reported accuracy and ours
ROBUSTNESS = 1  # points that the harder setting may cost
PERHAPS_QUOTED = ("SemiFed",)  # See the notes of table4_3.

SHARED = {"Pseudo-FSSL": "Pseudo-FSSL shared", "Pure-FSSL": "Pure-FSSL shared"}
FEW_LABELS = {"FedAvg": "Labels only"}

Reading = Callable[[Comparison], Comparison]


@dataclass(frozen=True)
class Claim:
    """It holds if every comparison exceeds `bound`."""

    text: str
    comparisons: dict[str, Comparison]
    bound: float = 0
    skips: str = ""  # a reading that cannot test it


@dataclass(frozen=True)
class Paper:
    """Each claim is judged under each reading of what the paper leaves open."""

    claims: list[Claim]
    readings: dict[str, Reading]

    def readings_of(self, claim: Claim) -> dict[str, Reading]:
        return {name: reading for name, reading in self.readings.items() if name != claim.skips}


def _rows(suite: str, row: str, minus: str, column: str = "Result", metric: str = "accuracy") -> Comparison:
    return Comparison(Source(suite, row, column), Source(suite, minus, column), metric)


def _columns(suite: str, row: str, key: str, value: object, minus: object) -> Comparison:
    return Comparison(Source(suite, row, f"{key}={value}"), Source(suite, row, f"{key}={minus}"))


def _beats(name: str, row: str, *tables: int) -> Claim:
    return Claim(
        f"Pseudo-FSSL beats {name}",
        {
            f"Table 4.{number}, {skew}": _rows(f"table4_{number}", "Pseudo-FSSL", row, skew)
            for number in tables
            for skew in ("IID", "Non-IID")
        },
    )


def _with_shared_weights(comparison: Comparison) -> Comparison:
    source, minus = (replace(each, row=SHARED.get(each.row, each.row)) for each in comparison.sources)
    return replace(comparison, source=source, minus=minus)


THESIS = Paper(
    [
        _beats("Pure-FSSL", "Pure-FSSL", 2, 3),
        _beats("FedAvg, read as having all labels", "FedAvg", 3),
        _beats("FedAvg, read as having the same labels", "Labels only", 3),
        _beats("FedMatch", "FedMatch", 2),
        Claim(
            "τ = 0.165 is the best from 0.15 to 0.195",
            {
                f"0.165 against {tau}": _columns("fig4_1", "Pseudo-FSSL", "tau", 0.165, tau)
                for tau in (0.15, 0.18, 0.195)
            },
        ),
    ],
    {"As written": lambda comparison: comparison, "With shared weights": _with_shared_weights},
)
_UNCHANGED = {"Server's centroids": "Shared weights"}  # It needs them, and must not be credited with their gain.
THESIS_ABLATIONS = {
    change: _rows("ablation_pseudo_fssl", change, _UNCHANGED.get(change, "As written"), "IID")
    for change, row in load("ablation_pseudo_fssl").rows.items()
    if change != "As written" and row.role not in ("floor", "ceiling")
} | {
    "ImageNet's weights": _rows("ablation_imagenet", "Pseudo-FSSL from ImageNet", "Pseudo-FSSL", "IID"),
    "A tuned τ": replace(_rows("tau", "τ tuned", "τ = 0.165"), tuned=True),
    "A tuned τ with shared weights": replace(_rows("tau", "Shared, τ tuned", "Shared, τ = 0.165"), tuned=True),
    "A tuned τ and reconstruction weight": replace(
        _rows("table4_3", "Pseudo-FSSL tuned", "Pseudo-FSSL", "IID"), tuned=True
    ),
    "Both tuned, with shared weights": replace(
        _rows("table4_3", "Pseudo-FSSL shared tuned", "Pseudo-FSSL shared", "IID"), tuned=True
    ),
}


def _against_baselines(text: str, metric: str) -> Claim:
    return Claim(
        text,
        {
            f"{baseline}, {dataset}": _rows("isfedvae_table", "IS-FedVAE tempered", baseline, dataset, metric)
            for dataset in ("CIFAR-10", "CIFAR-100")
            for baseline in ("Orchestra", "f-BYOL", "f-SpecLoss", "f-SimSiam", "f-SimCLR")
        },
    )


def _robust(to: str, suite: str, key: str, easiest: str, *harder: str) -> Claim:
    return Claim(
        f"IS-FedVAE is robust to {to}",
        {
            f"`{key}` {each} against {easiest}": _columns(suite, "IS-FedVAE tempered", key, each, easiest)
            for each in harder
        },
        bound=-ROBUSTNESS,
    )


def _locally(comparison: Comparison) -> Comparison:
    return replace(comparison, metric="local_accuracy")


IS_FEDVAE = Paper(
    [
        _against_baselines("IS-FedVAE beats its baselines", "accuracy"),
        replace(_against_baselines("IS-FedVAE converges faster", "curve_accuracy"), skips="In local accuracy"),
        # Skew and more clients raise the local accuracy of any encoder, so there those claims could hardly fail.
        replace(_robust("skew", "isfedvae_skew", "alpha", "1e5", "0.1", "0.001"), skips="In local accuracy"),
        _robust("local epochs", "isfedvae_epochs", "local_epochs", "1", "2", "3"),
        replace(_robust("the client count", "isfedvae_clients", "clients", "5", "10", "15"), skips="In local accuracy"),
        _robust("participation", "isfedvae_participation", "participation", "1.0", "0.5", "0.2"),
    ],
    {"In accuracy": lambda comparison: comparison, "In local accuracy": _locally},
)
IS_FEDVAE_ABLATIONS = {
    change: _rows("ablation_isfedvae", change, "Tempered weights")
    for change in ("Exact weights", "No weights", "No federation", "No federation, KL / K", "Untrained")
}
