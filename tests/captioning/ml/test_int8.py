import numpy as np
import pytest
import torch
from torch import nn

from captioning.ml import calibration
from captioning.ml.encoders.image import Dinov2Encoder
from captioning.ml.encoders.names import DINOV2
from captioning.ml.encoders.vectors import l2_normalize
from captioning.ml.int8 import Int8Linear, quantize, uses_int8

CPU = torch.device("cpu")
pytestmark = pytest.mark.skipif(not uses_int8(CPU), reason="This CPU runs models in floats.")


def tokens(count, seed):
    """Inputs with one channel that is always huge, as a transformer's have."""
    values = torch.randn(count, 256, generator=torch.Generator().manual_seed(seed))
    values[:, 7] = 300 + 10 * values[:, 7]
    return values


@pytest.fixture
def network():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(256, 64), nn.Linear(64, 8)).requires_grad_(False)
    quantize(network, lambda: network(tokens(200, 0)))
    return network


@torch.no_grad()
def test_a_huge_channel_does_not_erase_the_others(network):
    layer, inputs = network[0], tokens(50, 1)
    assert [type(each) for each in network] == [Int8Linear, nn.Linear]
    exact = layer.linear(inputs)
    assert 0 < (layer(inputs) - exact).norm() < 0.03 * (exact - exact.mean(dim=0)).norm()


@torch.no_grad()
def test_a_token_does_not_depend_on_its_batch_even_far_outside_the_calibration(network):
    layer, inputs = network[0], tokens(6, 1)
    inputs[5] *= 1000
    together = layer(inputs.view(2, 3, -1))
    assert torch.allclose(together[0, 0], layer(inputs[:1])[0], atol=1e-4)
    assert torch.cosine_similarity(together[1, 2], layer.linear(inputs[5]), dim=0) > 0.99


def test_gradients_pass_through_the_float_layer(network):
    inputs = tokens(1, 1).requires_grad_()
    network[0](inputs).sum().backward()
    assert torch.allclose(inputs.grad[0], network[0].linear.weight.sum(dim=0), atol=1e-6)


@pytest.mark.slow
def test_real_vectors_from_both_paths_can_share_a_cache(monkeypatch):
    photos = [calibration.photo().crop((0, top, 300, top + 300)).rotate(90) for top in (50, 500)]
    fast = Dinov2Encoder(DINOV2, CPU).encode_images(photos)
    monkeypatch.setenv("MOCO_INT8", "off")
    plain = Dinov2Encoder(DINOV2, CPU).encode_images(photos)
    cosines = np.diag(l2_normalize(fast) @ l2_normalize(plain).T)
    assert 0.985 < cosines.min() < 0.9995
