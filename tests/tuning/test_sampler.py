import pytest

from fedbench import Uniform
from fedbench.tuning.sampler import propose


@pytest.mark.parametrize("default", [0.165, 7.0])
def test_it_homes_in_on_the_peak_even_if_the_default_lies_outside_the_range(default):
    earlier = [({"tau": tau}, -((tau - 0.42) ** 2)) for tau in (default, 0.05, 0.2, 0.3, 0.55, 0.7, 0.8)]
    proposals = [propose({"tau": Uniform(0.0, 0.8)}, earlier, seed)["tau"] for seed in range(3)]
    assert proposals == pytest.approx([0.42] * 3, abs=0.05)
