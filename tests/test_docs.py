"""The docs' examples run, their links lead somewhere, and the API page is current."""

import os
import re
import subprocess
import sys
from pathlib import Path

import api_page
import pandas as pd

import fedbench

ROOT = Path(__file__).parents[1]


def follow(page):
    """Saves each file that the text names, runs each shell block, and returns what they print."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = ""
    for prose, language, code in re.findall(r"(.*?)```(\w+)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL):
        if language == "sh":
            printed += subprocess.check_output(["sh", "-ec", code], env=environment, text=True)
        elif language != "console":
            Path(re.search(r"[Ss]ave (?:this|it) as\s`(.+?)`", prose)[1]).write_text(code)
    return printed


def test_the_tutorial():
    printed = follow("docs/tutorial.md")
    results = pd.read_csv("runs/mine/paper/results.csv")
    assert results.status.tolist() == ["done"] * 12
    assert results.groupby("row").accuracy.mean()["Mine"] > 70
    assert printed.count("  ok  ") == 9
    assert "Tuned: Mine (4 trials a study)" in printed
    assert re.search(r"tensor\(\[\d\]\)\n$", printed)


def test_the_method_with_a_round_of_its_own():
    assert follow("docs/own_round.md").count("  ok  ") == 9
    distill, alone = pd.read_csv("runs/distill/paper/results.csv").itertuples()
    assert distill.bytes_up == distill.bytes_down == 5 * 4 * 10 * 10 * 4
    assert distill.accuracy > 70 and distill.weights_hash != alone.weights_hash


def test_the_own_partition_and_the_own_source(fedbench):
    for page, name in (("scenarios", "by_brightness.py"), ("data", "mine.py")):
        (code,) = re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text("utf-8"), re.DOTALL)
        Path(name).write_text(code)
    shown = fedbench("data", "partition", "mine.py", "--set", "partition=by_brightness.py", "--set", "labeled=0.15").out
    assert re.findall(r"^ *(\d) +150 +(\d+)", shown, re.MULTILINE)[:3] == [("0", "150"), ("1", "75"), ("2", "0")]


def test_the_api_page_is_current_and_explains_every_public_name():
    text = api_page.PAGE.read_text("utf-8")
    assert text == api_page.page(), "Run `python scripts/api_page.py`."
    assert set(re.findall(r"### (\w+)\n\n`.+`\n\n\S.*\.\n", text)) == {*fedbench.__all__, "FedAvg"}


def test_every_link_within_the_docs_leads_to_a_file_and_a_heading():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")):
        for file, heading in re.findall(r"\]\((?!http)([\w./-]*)(?:#([^)]+))?\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            titles = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.MULTILINE) if heading else []
            anchors = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            assert not heading or heading in anchors, f"{page.name}: {file}#{heading}"
