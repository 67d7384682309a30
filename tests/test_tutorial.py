"""Follows docs/tutorial.md: it saves each file that the text names, and runs each shell block."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd

TUTORIAL = Path(__file__).parents[1] / "docs" / "tutorial.md"


def test_the_tutorial():
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = ""
    for prose, language, code in re.findall(r"(.*?)```(\w+)\n(.*?)```", TUTORIAL.read_text("utf-8"), re.DOTALL):
        if language == "sh":
            printed += subprocess.check_output(["sh", "-ec", code], env=environment, text=True)
        elif language != "console":
            Path(re.search(r"[Ss]ave (?:this|it) as\s`(.+?)`", prose)[1]).write_text(code)
    results = pd.read_csv("runs/mine/paper/results.csv")
    assert results.status.tolist() == ["done"] * 12
    assert results.groupby("row").accuracy.mean()["Mine"] > 70
    assert printed.count("  ok  ") == 9
    assert "Tuned: Mine (4 trials a study)" in printed
    assert re.search(r"tensor\(\[\d\]\)\n$", printed)
