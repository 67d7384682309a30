import pytest
import torch
from scipy.stats import ks_2samp
from torch.nn import functional as F
from torchvision.transforms import RandomResizedCrop
from torchvision.transforms.v2 import functional as reference

from fedbench import Contrastive, RandAugment, weak
from fedbench.data import image_ops as ops
from fedbench.data.augment import AugmentRng
from fedbench.data.contrastive import crop_sizes


def rng(**options):
    return AugmentRng(torch.Generator().manual_seed(0), **options)


def pictures(*shape):
    return torch.randint(20, 230, shape, generator=torch.Generator().manual_seed(1)) / 255


@pytest.mark.parametrize(
    "view",
    [weak, RandAugment(), RandAugment(magnitude=None, chance=0.5), Contrastive(blur_chance=0.5, solarize_chance=0.2)],
)
@pytest.mark.parametrize("shape", [(3, 32, 32), (1, 28, 20)])
def test_every_sample_gets_its_own_draw(view, shape):
    copies = pictures(1, *shape).repeat(64, 1, 1, 1)
    before = copies.clone()
    result = view(copies, rng())
    assert result.shape == copies.shape
    assert len(result.flatten(1).unique(dim=0)) > 32
    assert -1e-6 <= result.min() <= result.max() <= 1 + 1e-6
    assert torch.equal(copies, before)
    assert torch.equal(result, view(copies, rng()))


@pytest.mark.parametrize("mirror", [False, True])
def test_weak_gives_exactly_the_crops_of_the_reflected_image(mirror):
    image = pictures(1, 3, 16, 16)
    padded = F.pad(image, (2, 2, 2, 2), mode="reflect")
    crops = torch.cat([padded[..., top : top + 16, left : left + 16] for top in range(5) for left in range(5)])
    expected = torch.cat([crops, crops.flip(3)]) if mirror else crops
    assert torch.equal(weak(image.repeat(1000, 1, 1, 1), rng(mirror=mirror)).unique(dim=0), expected.unique(dim=0))


@pytest.mark.parametrize("min_area", [0.08, 0.5])
def test_contrastive_crops_have_torchvisions_sizes(min_area):
    torch.manual_seed(0)
    image = torch.empty(1, 1000, 1000)
    theirs = [RandomResizedCrop.get_params(image, (min_area, 1), (3 / 4, 4 / 3))[2:] for _ in range(3000)]
    width, height = crop_sizes(20_000, min_area, rng())
    their_height, their_width = torch.tensor(theirs).T / 1000
    assert ks_2samp(width * height, their_width * their_height).pvalue > 0.01
    assert ks_2samp(width / height, their_width / their_height).pvalue > 0.01


def test_blur_is_torchvisions():
    images = pictures(2, 3, 9, 7)
    expected = [
        reference.gaussian_blur(image, [3, 3], [sigma] * 2) for image, sigma in zip(images, (0.3, 2), strict=True)
    ]
    torch.testing.assert_close(ops.blur(images, torch.tensor([0.3, 2])), torch.stack(expected))


def test_each_image_turns_by_its_own_quarters():
    images = pictures(4, 3, 6, 6)
    expected = [image.rot90(quarters, (1, 2)) for quarters, image in enumerate(images)]
    assert torch.equal(ops.turn(images, torch.arange(4)), torch.stack(expected))
    assert ops.turn(pictures(4, 1, 6, 9), torch.arange(4)).shape == (4, 1, 6, 9)


def test_cutout_greys_a_square_of_half_the_side():
    grey = RandAugment(operations=0, cutout=0.5)(torch.zeros(200, 3, 32, 32), rng()) == 0.5
    areas = grey.all(1).sum((1, 2))
    assert 8 * 8 <= areas.min() < areas.max() == 16 * 16


def test_augment_false_turns_weak_off():
    images = pictures(4, 3, 16, 16)
    assert torch.equal(weak(images, rng(augment=False)), images)


@pytest.mark.parametrize(
    ("ours", "theirs", "amounts"),
    [
        (ops.brightness, reference.adjust_brightness, [0.5, 1.7]),
        (ops.contrast, reference.adjust_contrast, [0.5, 1.7]),
        (ops.saturation, reference.adjust_saturation, [0.5, 1.7]),
        (ops.sharpness, reference.adjust_sharpness, [0.5, 1.7]),
        (ops.hue, reference.adjust_hue, [-0.3, 0.1]),
        (ops.solarize, reference.solarize, [0.3, 0.8]),
        (ops.posterize, lambda image, bits: reference.posterize((image * 255).round().byte(), bits) / 255, [4, 7]),
        (lambda images, _: ops.autocontrast(images), lambda image, _: reference.autocontrast(image), [0, 0]),
    ],
)
def test_operations_match_torchvision(ours, theirs, amounts):
    images = pictures(2, 3, 8, 8)
    expected = torch.stack([theirs(image, amount) for image, amount in zip(images, amounts, strict=True)])
    torch.testing.assert_close(ours(images, torch.tensor(amounts).float()), expected, atol=2e-4, rtol=0)


def test_public_images_take_the_clients_shape():
    colour = torch.full((2, 3, 32, 32), 200, dtype=torch.uint8)
    assert torch.equal(ops.conform(colour, (1, 8, 8)), colour[:, :1, :8, :8])
    assert torch.equal(ops.conform(colour[:, :1, :8, :8], (3, 32, 32)), colour)
