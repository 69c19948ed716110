import numpy as np
import pytest

from captioning.ml.encoders.joint_space import fit_joint_space, modality_gap
from captioning.ml.encoders.vectors import l2_normalize
from captioning.ml.methods.prefix.mae import augment, gram_schmidt, make_basis, principal_components
from captioning.ml.methods.prefix.prompts import draw_prompts, shipped_prompts
from captioning.ml.methods.prefix.subspace import Subspace, packed_hashes
from captioning.ml.registry import make_config
from moco_common.errors import MocoError

# Worked by hand. The prompts give the basis b1 = (0.6, 0.8, 0) and b2 = (0, 0, 1).
#   e_I = (1, 3, 1):  α = (3, 1), m_I = (1.8, 2.4, 1), r = (-0.8, 0.6, 0)
#   e_T = (5, 0, 5):  β = (3, 5), m_T = (1.8, 2.4, 5), Σα/Σβ = 0.5
PROMPTS = np.array([[3.0, 4, 0], [3, 4, 2]])
IMAGE, TEXT = np.array([[1.0, 3, 1]]), np.array([[5.0, 0, 5]])


def run(text=TEXT, **changes):
    config = make_config("mae-gso", changes=changes)
    return augment(IMAGE, text, make_basis(PROMPTS, config), config)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"augmentation": False, "residual": False}, [1.8, 2.4, 1]),
        ({"residual": False}, [1.62, 2.16, 1.3]),  # 0.8 m_I + 0.2 × 0.5 m_T
        ({}, [0.82, 2.76, 1.3]),
        ({"mapping": False}, [1.3, 2.4, 1.3]),  # Σα/Σβ = 5/10, on the space's own coordinates
        ({"epsilon": 0}, IMAGE[0]),
        ({"augmentation": False}, IMAGE[0]),
    ],
)
def test_equations_8_to_12(changes, expected):
    result = run(**{"epsilon": 0.2, **changes})
    assert result.vectors[0] == pytest.approx(expected, abs=1e-6)
    assert not result.bounded[0]


@pytest.mark.parametrize(
    ("text", "third"),
    [([0, 0, -1], 0.5), ([0, 0, 0.1], 0.5 + 0.5 * 3 * 0.1), ([0, 0, 0], 0.5)],
    ids=["negative", "large", "zero"],
)
def test_the_ratio_is_bounded_and_says_so(text, third):
    result = run(np.array([text], dtype=float), epsilon=0.5)
    assert result.vectors[0] == pytest.approx([0.1, 1.8, third], abs=1e-6)
    assert result.bounded[0]


def test_gram_schmidt_keeps_signs_and_drops_dependent_prompts():
    basis = gram_schmidt(np.array([[-2.0, 0, 0], [4, 0, 0], [1, -1, 0], [3, 5, 0]]))
    assert basis == pytest.approx(np.array([[-1, 0, 0], [0, -1, 0]]))


@pytest.mark.parametrize("sign", [1, -1])
def test_principal_components_point_toward_the_mean_prompt(sign):
    prompts = sign * np.array([[5.0, -1, 7], [-3, -1, 7], [1, 0, 7], [1, -2, 7]])
    assert principal_components(prompts, 2) == pytest.approx(
        sign * np.array([[1, 0, 0], [0, -1, 0]]), abs=1e-6
    )
    with pytest.raises(MocoError, match="only 2 principal components"):
        principal_components(prompts, 3)


def test_a_retrieved_guide_never_uses_the_images_own_captions():
    own, other = "aa" * 32, "bb" * 32
    memory = np.array([[1, 0], [1, 0], [0, 1]], dtype=np.float16)
    subspace = Subspace(np.eye(2), np.eye(2), memory, packed_hashes([own, own, other]))
    guides = subspace.retrieved_guides(np.array([[1.0, 0], [1, 0]]), [own, other])
    assert guides.tolist() == [[0, 1], [1, 0]]


def test_prompts():
    assert len(set(shipped_prompts())) == 100
    captions = [f"caption {number % 150}" for number in range(400)]
    assert len(set(draw_prompts(captions))) == 100
    assert draw_prompts(captions) == draw_prompts(reversed(captions))


def test_the_fitted_space_recovers_a_linear_relation():
    random = np.random.default_rng(0)
    features = random.normal(size=(220, 8)) * 5 + 3
    texts = features @ random.normal(size=(8, 4))
    space, _ = fit_joint_space(features[:200], texts[:200], np.arange(200))
    assert (space.images(features[200:]) * space.texts(texts[200:])).sum(axis=1).min() > 0.999


def test_a_training_images_vector_does_not_hold_its_own_captions():
    random = np.random.default_rng(0)
    features, texts = random.normal(size=(60, 100)), random.normal(size=(60, 20))
    space, left_out = fit_joint_space(features, texts, np.arange(60))
    assert (space.images(features) * space.texts(texts)).sum(axis=1).mean() > 0.5
    assert (left_out * space.texts(texts)).sum(axis=1).mean() < 0.1


def test_the_modality_gap():
    assert modality_gap(np.array([[2.0, 0]]), l2_normalize(np.array([[0, 1.0]]))) == pytest.approx(2**0.5)
