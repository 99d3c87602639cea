"""The backbone, against the library that it was published for."""

import pytest
import torch

from dxm2vts.models import backbone, checkpoint, loading
from dxm2vts.models.person import LAYERS


def test_features_equal_those_of_transformers(model):
    transformers = pytest.importorskip("transformers")
    reference = transformers.Dinov2Model.from_pretrained(checkpoint.REPOSITORY, revision=checkpoint.REVISION)
    pictures = torch.nn.functional.interpolate(
        torch.rand(2, 3, 9, 9, generator=torch.Generator().manual_seed(0)), (70, 98)
    )
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    with torch.no_grad():
        hidden = reference.eval()((pictures - mean) / deviation, output_hidden_states=True).hidden_states
    expected = torch.cat([torch.nn.functional.layer_norm(hidden[layer][:, 1:], (384,)) for layer in LAYERS], 2)
    found = loading.backbone(torch.device("cpu"))(255 * pictures, LAYERS).flatten(1, 2)
    limit = 1e-4 if backbone.precision(found.device) == torch.float32 else 0.03
    assert (found - expected).abs().mean() < limit


def test_the_pinned_checksum_is_that_of_the_pinned_revision(model):
    pytest.importorskip("huggingface_hub")
    assert checkpoint.verified().stat().st_size > 88e6
