"""Which runs each study compares. The others are tested against its first variant."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from captioning.ml.encoders.names import TIMM_PREFIX
from captioning.ml.methods.caps.config import PAPER_CNNS, RESNETS
from captioning.ml.methods.prefix.config import GUIDES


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
    for_each_cnn: bool = False

    def rows(self, preset: str, changes: Mapping[str, Any]) -> list[Variant]:
        if not self.for_each_cnn:
            return self.variants
        named = [name.strip() for name in changes.get("encoder", "").split(",") if name.strip()]
        return [
            Variant(
                variant.label.replace("CNN", _short_name(cnn)),
                variant.method,
                {**variant.changes, "encoder": cnn},
            )
            for cnn in dict.fromkeys(named or (PAPER_CNNS if preset == "paper" else RESNETS))
            for variant in self.variants
        ]


def _short_name(cnn: str) -> str:
    return cnn.removeprefix(TIMM_PREFIX).partition(".")[0] if cnn in (*PAPER_CNNS, *RESNETS) else cnn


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
        "ClipCap, CapDec and both kinds of MAE. The MAE paper's tables 3 and 4.",
        [
            _CLIPCAP,
            Variant("CapDec", "capdec"),
            *(Variant(f"MAE-{name}", method) for name, method in _SUBSPACES.items()),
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
    "caps-variants": Design(
        "Caps variants",
        "Each CNN with and without capsules and knowledge. The Caps paper's table 2.",
        [
            Variant("CNN", "caps", {"capsules": False, "knowledge": False}),
            Variant("CNN + capsules", "caps", {"capsules": True, "knowledge": False}),
            Variant("CNN + knowledge", "caps", {"capsules": False, "knowledge": True}),
            Variant("CNN + both", "caps", {"capsules": True, "knowledge": True}),
        ],
        for_each_cnn=True,
    ),
}
