"""Which runs each study compares. The others are tested against its first variant."""

from dataclasses import dataclass, field
from typing import Any

from captioning.ml.config import GUIDES


@dataclass(frozen=True)
class Variant:
    label: str
    method: str
    changes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Design:
    title: str
    summary: str
    variants: list[Variant]
    tunes: bool = False  # It chooses a setting, so it is scored on validation images and never on `test`.


_CLIPCAP = Variant("ClipCap", "clipcap")
_SUBSPACES = {"GSO": "mae-gso", "PCA": "mae-pca"}
_STEPS = {
    "mapping only": {"augmentation": False, "residual": False},
    "mapping and augmentation": {"residual": False},
    "all three steps": {},
}

DESIGNS = {
    "baselines": Design(
        "Baselines",
        "ClipCap, CapDec and both kinds of MAE. The paper's tables 3 and 4.",
        [
            _CLIPCAP,
            Variant("CapDec", "capdec"),
            *(Variant(f"MAE-{name}", each) for name, each in _SUBSPACES.items()),
        ],
    ),
    "ablation": Design(
        "Ablation",
        "MAE with its mapping, augmentation and residual switched on in turn. Table 5.",
        [
            _CLIPCAP,
            Variant("Augmentation only", "mae-gso", {"mapping": False, "residual": False}),
            *(
                Variant(f"{name}, {steps}", method, changes)
                for name, method in _SUBSPACES.items()
                for steps, changes in _STEPS.items()
            ),
        ],
    ),
    "grid": Design(
        "λ × ε grid",
        "The loss weight λ against the augmenting power ε. Figure 9a.",
        [
            _CLIPCAP,
            *(
                Variant(f"λ = {weight}, ε = {power}", "mae-gso", {"loss_weight": weight, "epsilon": power})
                for weight in (0, 0.1, 0.3, 0.5)
                for power in (0.1, 0.3, 0.5)
            ),
        ],
        tunes=True,
    ),
    "components": Design(
        "Principal components",
        "How many components MAE-PCA keeps. Figure 9b.",
        [
            _CLIPCAP,
            *(
                Variant(f"{count} components", "mae-pca", {"components": count})
                for count in (5, 10, 20, 30, 40)
            ),
        ],
        tunes=True,
    ),
    "guides": Design(
        "Guides",
        "Each source of MAE's text vector, with the oracle that reads a reference.",
        [_CLIPCAP, *(Variant(f"Guide: {guide}", "mae-gso", {"guide": guide}) for guide in GUIDES)],
    ),
}
