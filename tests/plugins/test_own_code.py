"""A user's own methods, models and initial weights."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
import torchvision
from helpers import hash_of, make_cell, plan_of, start, train
from safetensors.torch import save_file

import fedbench as api
from fedbench import InputError
from fedbench.commands import conformance
from fedbench.models import saved
from fedbench.plugins import registry

METHOD = """
from dataclasses import dataclass
from torch.nn import functional as F
from fedbench import Uniform, option
from fedbench.methods.supervised.fedavg import FedAvg
import factors

class Mine(FedAvg):
    @dataclass(frozen=True)
    class Options(FedAvg.Options):
        smoothing: float = option(0.1, "", search=Uniform(0, 0.5))

    def loss(self, model, batch):
        return factors.SCALE * F.cross_entropy(model(batch.x), batch.y, label_smoothing=self.options.smoothing)
"""
MODEL = """
import math
from torch import nn
from fedbench import Backbone

class Flat(Backbone):
    width = 20
    def __init__(self, shape):
        super().__init__()
        self.layer = nn.Linear(math.prod(shape), 20)
    def forward(self, images):
        return self.layer(images.flatten(1)).relu()
"""
EDITS_ITS_HELPER = """
    def round(self, clients):
        super().round(clients)
        with open(factors.__file__, "w") as file:
            file.write("SCALE = 0")
"""
BASE = "base: {dataset: digits, train_size: 120, test_size: 50, clients: 3, rounds: 2}\n"


@pytest.fixture(autouse=True)
def files():
    Path("my work").mkdir()
    for name, text in (("mine", METHOD), ("factors", "SCALE = 1"), ("flat", MODEL)):
        Path(f"my work/{name}.py").write_text(text)


def cell_of(row):
    return plan_of(Path("my work/s.yaml"), f"{BASE}rows:\n  A: {{{row}}}").slots[0].cell


def edit(name, old, new):
    path = Path(f"my work/{name}.py")
    path.write_text(path.read_text().replace(old, new))


def test_it_is_tuned_run_and_loaded_like_a_built_in_one(fedbench):
    cell_of("method: mine.py, model: flat.py")
    trials = api.tune("my work/s.yaml", trials=2, quiet=True)
    assert (trials.status.tolist(), trials.smoothing[0], trials.best.sum()) == (["done"] * 2, 0.1, 1)
    assert fedbench("run", "my work/s.yaml", "--tuned").status == 0
    (line,) = pd.read_csv("runs/s/paper/results.csv").itertuples()
    assert line.method == "mine.py:Mine"
    assert "my work" not in "".join(path.read_text() for path in Path("runs/cells").glob("*/*.json"))

    Path("my work").rename("moved")
    with pytest.raises(InputError, match=r"mine\.py: No such file"):
        api.load_model(line.cell)
    assert api.load_model(line.cell, code="moved")(torch.rand(2, 1, 8, 8)).shape == (2, 10)
    Path("moved/flat.py").write_text(MODEL.replace("relu", "tanh"))
    with pytest.warns(UserWarning, match="version has changed since"):
        api.load_model(line.cell, code="moved")


def test_two_folders_keep_their_own_helpers_and_their_own_records():
    lazy = METHOD.replace("import factors", "").replace("return factors", "import lib\n        return lib")
    for name, scale in (("one", 1), ("two", 2)):
        Path(name, "lib").mkdir(parents=True)
        Path(name, "mine.py").write_text(lazy)
        Path(name, "lib/__init__.py").write_text(f"SCALE = {scale}")
    Path("s.yaml").write_text(BASE + "rows: {A: {method: one/mine.py}, B: {method: two/mine.py}}")
    alone = api.run("s.yaml", rows="B", out="alone", quiet=True).weights_hash[0]
    assert api.leaderboard("s.yaml", out="alone", quiet=True).done.tolist() == [0, 1]
    first, second = api.run("s.yaml", jobs=1, quiet=True).weights_hash
    assert first != second == alone


def test_a_helper_that_is_edited_in_the_middle_of_a_run_never_gives_a_stale_result():
    edit("mine", "    def loss", EDITS_ITS_HELPER + "\n    def loss")
    cell_of("method: mine.py")
    ran = api.run("my work/s.yaml", set={"seeds": [0, 1]}, jobs=1, quiet=True)
    assert Path("my work/factors.py").read_text() == "SCALE = 0"
    Path("my work/factors.py").write_text("SCALE = 1")
    alone = api.run("my work/s.yaml", set={"seeds": [1]}, out="alone", quiet=True)
    assert (ran.cell[1], ran.weights_hash[1]) == (alone.cell[0], alone.weights_hash[0])


def test_a_record_never_chooses_code_to_run(fedbench):
    cell_of("method: mine.py")
    cell = api.run("my work/s.yaml", quiet=True).cell[0]
    assert api.load_model(cell)
    fedbench("merge", "runs", "--out", "merged")
    shutil.copytree("runs", "copied")
    for out in ("merged", "copied"):
        with pytest.raises(InputError, match="name the folder that holds it with `code=`"):
            api.load_model(cell, out=out)
        assert api.load_model(cell, out=out, code="my work")

    Path("theirs.py").write_text("raise AssertionError('it ran')")
    theirs, folder = f"{Path('theirs.py').absolute()}:X", Path("merged/cells", cell)
    torch.save(torch.load(folder / "weights.pt") | {"code": {"method": theirs}}, folder / "weights.pt")
    settings = folder / "settings.json"
    settings.write_text(settings.read_text().replace("mine.py:Mine", "fedavg"))
    assert api.load_model(folder)
    settings.write_text(settings.read_text().replace("fedavg", theirs))
    for code, message in ((None, "no note of having run it"), ("my work", "No such file")):
        with pytest.raises(InputError, match=message):
            api.load_model(folder, code=code)
    (folder / "weights.pt").write_bytes(b"damaged")
    with pytest.raises(InputError, match=r"weights\.pt is damaged") as error:
        api.load_model(folder)
    assert "weights_only" not in str(error.value)


def test_an_edit_to_a_users_file_in_another_folder_makes_a_new_cell(monkeypatch):
    Path("far").mkdir()
    Path("far/distant.py").write_text("SCALE = 1")
    monkeypatch.syspath_prepend("far")
    edit("mine", "import factors", "import distant as factors")
    before = cell_of("method: mine.py").id
    Path("far/distant.py").write_text("SCALE = 2")
    assert cell_of("method: mine.py").id != before


def test_an_edit_to_any_file_that_it_uses_makes_a_new_cell_but_a_comment_does_not():
    cells = [cell_of("method: mine.py, model: flat.py")]
    ids = [cells[0].id]
    for change in [
        ("mine", "import factors", "import factors  # a comment"),
        ("factors", "1", "2"),
        ("flat", "relu", "tanh"),
    ]:
        edit(*change)
        cells.append(cell_of("method: mine.py:Mine, model: flat.py"))
        ids.append(cells[-1].id)
    assert ids[0] == ids[1] and len(set(ids)) == 3
    assert len({cell.key for cell in cells}) == 1
    assert registry.method(cells[-1].method).loss.__globals__["factors"].SCALE == 2


@pytest.mark.parametrize(
    ("change", "row", "message"),
    [
        (("mine", "", ""), "method: mien.py", r"s\.yaml:3: .*mien\.py: No such file"),
        (("mine", "", ""), "method: mine.py:Mien", "Did you mean 'Mine'"),
        (
            ("mine", "class Mine", "class Two(FedAvg): pass\nclass Mine"),
            "method: mine.py",
            "mine.py:Two or mine.py:Mine",
        ),
        (("mine", "def loss", "def loss("), "method: mine.py", r"mine\.py:13: "),
        (("mine", "import factors", "import absent"), "method: mine.py", r"mine\.py:6: ModuleNotFoundError"),
        (("mine", "@dataclass(frozen=True)", ""), "method: mine.py", "needs the decorator"),
        (("mine", "smoothing:", "alpha:"), "method: mine.py", "`alpha` has the name of a suite's own key"),
        (
            ("mine", 'smoothing: float = option(0.1, ""', 'kind: type = option(int, ""'),
            "method: mine.py",
            "must be a number",
        ),
        (
            (
                "mine",
                "    def loss",
                "class Two(Mine):\n    @dataclass(frozen=True)\n"
                "    class Options(Mine.Options):\n        smoothing = 0.3\n    def loss",
            ),
            "method: mine.py:Two",
            "`smoothing` needs a type",
        ),
        (
            ("mine", "import factors", "import fedbench; fedbench.run('quickstart')"),
            "method: mine.py",
            "calls FedBench whenever",
        ),
        (("mine", "", ""), "method: flat.py", "defines no subclass of fedbench.Method"),
        (("flat", "width = 20", "width = 9"), "method: fedavg, model: flat.py", r"gives \(2, 20\).*promises \(2, 9\)"),
        (("flat", "flatten(1)", "view(2, -1)"), "method: fedavg, model: flat.py", "cannot take a step of training"),
        (("flat", ".relu()", ".relu().mul_(2)"), "method: fedavg, model: flat.py", "cannot take a step.*inplace"),
        (
            ("flat", "super().__init__()", "super().__init__(); self.lock = __import__('threading').Lock()"),
            "method: fedavg, model: flat.py",
            "cannot be copied",
        ),
        (
            ("flat", "= nn.Linear(math.prod(shape), 20)", "= __import__('torch').jit.script(nn.Linear(64, 20))"),
            "method: fedavg, model: flat.py",
            "remove `torch.jit.script`",
        ),
        (("mine", "import factors", "import sys; sys.exit()"), "method: mine.py", "the code called sys.exit"),
        (("flat", "self, shape", "self"), "method: fedavg, model: flat.py", "fails on two images: TypeError"),
    ],
)
def test_a_mistake_is_named_before_training(change, row, message):
    edit(*change)
    with pytest.raises(InputError, match=message):
        cell_of(row)


def test_an_installed_package_can_add_methods_and_models(monkeypatch, request):
    info = Path("my work/extra-1.dist-info")
    info.mkdir()
    (info / "METADATA").write_text("Name: extra\nVersion: 1\n")
    points = "[fedbench.methods]\nExtra = mine:Mine\nbroken = gone:X\n[fedbench.models]\nflat = flat:Flat\n"
    (info / "entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend("my work")
    monkeypatch.setenv("PYTHONPATH", str(Path("my work").absolute()))
    registry.installed.cache_clear()
    request.addfinalizer(registry.installed.cache_clear)
    cell_of("method: EXTRA, model: flat, smoothing: 0.2")
    assert api.run("my work/s.yaml", quiet=True)[["method", "status"]].values.tolist() == [["extra", "done"]]
    with pytest.raises(InputError, match="cannot be imported"):
        cell_of("method: broken")


@pytest.mark.parametrize(
    ("old", "new", "verdict", "check"),
    [
        ("factors.SCALE *", "0 *", "FAILED  It learns", "learns"),
        (
            "factors.SCALE *",
            "__import__('random').SystemRandom().random() *",
            "FAILED  It is deterministic",
            "is_deterministic",
        ),
        (
            "self.options.smoothing",
            "0.1",
            "FAILED  Each option changes the weights: no other value of smoothing",
            "uses_every_option",
        ),
        ("factors.SCALE *", "float(batch.y[0] + 1) *", "note    Its step can be replayed", "can_be_replayed"),
        ("factors.SCALE *", "__import__('sys').exit(3) *", "the code called sys.exit(3)", "learns"),
        (
            "factors.SCALE *",
            "__import__('torch').ones(1).mul(batch.x).mean() *",
            "`mul` has tensors on",
            "keeps_to_its_device",
        ),
        (
            "factors.SCALE *",
            "batch.y.numpy().size *",
            "FAILED  It trains, resumes and is scored on a pretend GPU",
            "keeps_to_its_device",
        ),
        (
            "    def loss",
            "    def round(self, clients):\n"
            "        before = dict(self.channel.bytes)\n"
            "        super().round(clients)\n"
            "        self.channel.bytes['up'] = before['up']\n\n    def loss",
            "nothing passed through `self.channel.up`",
            "counts_its_traffic",
        ),
        (
            "    def loss",
            "    def round(self, clients):\n"
            "        super().round(clients)\n"
            "        self.channel.bytes['down'] = 0\n\n    def loss",
            "nothing passed through `self.channel.down`",
            "counts_its_traffic",
        ),
        ("factors.SCALE *", "batch.z *", "mine.py:14, AttributeError: ", "learns"),
        (
            "    def loss",
            "    def round(self, clients):\n"
            "        factors.SCALE = globals().setdefault('first', self.round_number)\n"
            "        super().round(clients)\n\n    def loss",
            "FAILED  It resumes",
            "resumes",
        ),
    ],
)
def test_check_finds_each_kind_of_fault(fedbench, monkeypatch, old, new, verdict, check):
    monkeypatch.setattr(conformance, "CHECKS", [each for each in conformance.CHECKS if each.__name__ == check])
    edit("mine", old, new)
    outcome = fedbench("check", "my work/mine.py")
    assert verdict in outcome.out
    assert outcome.status == (not verdict.startswith("note"))


def test_init_starts_from_a_file_which_counts_by_content_and_marks_the_row():
    trained = train().predictors()[0]
    torch.save(trained.state_dict(), "my work/start.pt")
    cell = cell_of("method: pseudo_fssl, init: start.pt")
    torch.testing.assert_close(start(cell).predictors()[0].encoder[0].state_dict(), trained.backbone.state_dict())
    assert cell.inputs["init"] == saved.fingerprint(Path("my work/start.pt"))
    assert hash_of(train(init="my work/start.pt")) != hash_of(train())


def test_init_takes_a_name_on_hugging_face(fedbench, monkeypatch):
    theirs = torchvision.models.resnet18()
    save_file(theirs.state_dict(), "model.safetensors")
    asked = []
    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", lambda url: None)
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download",
        lambda *names: asked.append(names) or str(Path("model.safetensors").absolute()),
    )
    cell_of("method: fedavg, model: resnet18, init: some/resnet18.v1, lr: 1e-9")
    assert (fedbench("check", "my work/s.yaml").status, asked) == (0, [])
    assert "Every row is pretrained" in fedbench("run", "my work/s.yaml").out
    assert asked == [("some/resnet18.v1", "model.safetensors")]
    model = api.load_model(next(Path("runs/cells").iterdir()))
    torch.testing.assert_close(model.model.backbone.network.conv1.weight, theirs.conv1.weight)

    refused = fedbench("run", "my work/s.yaml", "--set", "A.model=cnn")
    assert (refused.status, "some/resnet18.v1 is of another model" in refused.err) == (2, True)
    with pytest.raises(InputError, match="does not exist"):
        make_cell(init="weights/start.pt")
