"""Turns any text into LaTeX that pdfLaTeX sets with no package, and estimates how wide it will be."""

import re
import unicodedata

from fedbench.reports.render import one_line

_GREEK = {
    "α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "ε": "varepsilon", "ζ": "zeta", "η": "eta", "θ": "theta",
    "ι": "iota", "κ": "kappa", "λ": "lambda", "μ": "mu", "ν": "nu", "ξ": "xi", "π": "pi", "ρ": "rho", "ς": "varsigma",
    "σ": "sigma", "τ": "tau", "υ": "upsilon", "φ": "varphi", "χ": "chi", "ψ": "psi", "ω": "omega", "ϵ": "epsilon",
    "ϑ": "vartheta", "ϕ": "phi", "ϖ": "varpi", "ϱ": "varrho", "Γ": "Gamma", "Δ": "Delta", "Θ": "Theta", "Λ": "Lambda",
    "Ξ": "Xi", "Π": "Pi", "Σ": "Sigma", "Υ": "Upsilon", "Φ": "Phi", "Ψ": "Psi", "Ω": "Omega",
}  # fmt: skip
_SYMBOLS = {
    "±": "pm", "×": "times", "·": "cdot", "≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx", "∞": "infty",
    "→": "rightarrow", "←": "leftarrow", "↑": "uparrow", "↓": "downarrow", "∆": "Delta", "ℓ": "ell", "†": "dagger",
}  # fmt: skip
_MATH = (
    {character: f"\\{name}" for character, name in (_GREEK | _SYMBOLS).items()}
    | {greek: rf"\mathrm{{{latin}}}" for greek, latin in zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True)}
    | {"ο": "o", "−": "-"}
)
_MATH_ACCENTS = {"\u0300": "grave", "\u0301": "acute", "\u0302": "hat", "\u0304": "bar", "\u0308": "ddot"}
_TEXT = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": "{`}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
_SCRIPTS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}
_KNOWN_TO_LATEX = "ßøØłŁæÆœŒı“”‘’–—…°§"
_LAST_LATIN = "\u017f"

_EMS = {" ": 0.36, "%": 0.89, "+": 0.83, "=": 0.83, "−": 0.83, "±": 0.83, "m": 0.89, "w": 0.77, "M": 0.98, "W": 1.1}
_EMS |= dict.fromkeys(".,:;[]'!il", 0.3) | dict.fromkeys("()-fjrstI", 0.42)


def escape(text: str) -> str:
    escaped = "".join(map(_character, unicodedata.normalize("NFC", one_line(text))))
    return re.sub("-(?=-)", "-{}", escaped)  # Two hyphens would become a dash.


def width(text: str) -> float:
    """In ems of Computer Modern at a footnote's size, erring on the wide side."""
    return sum(_EMS.get(each) or (0.8 if each.isupper() else 0.54 if each.isascii() else 0.7) for each in text)


def _character(character: str) -> str:
    if character.isascii() or character in _KNOWN_TO_LATEX:
        return _TEXT.get(character, character)
    if character in _MATH:
        return f"${_MATH[character]}$"
    base, *rest = list(unicodedata.normalize("NFKD", character))
    if command := _SCRIPTS.get(unicodedata.decomposition(character).partition(" ")[0]):
        return f"{command}{{{escape(''.join([base, *rest]))}}}"
    if base in _MATH and all(map(unicodedata.combining, rest)):  # an accented letter, or a variant such as µ
        accents = [f"\\{_MATH_ACCENTS[mark]}{{" for mark in rest if mark in _MATH_ACCENTS]
        return f"${''.join(accents)}{_MATH[base]}{'}' * len(accents)}$"
    if character <= _LAST_LATIN and base.isascii() and base.isalpha() and all(map(unicodedata.combining, rest)):
        return character
    # pdfLaTeX stops at a character that the document has not set up, so there it becomes its code point.
    in_pdflatex = rf"\ifcsname u8:\detokenize{{{character}}}\endcsname {character}\else[U+{ord(character):04X}]\fi"
    return rf"{{\ifdefined\Umathcode {character}\else{in_pdflatex}\fi}}"
