"""Turns a licence as people write it into an id that the Hugging Face Hub accepts."""

import re

_HUB_IDS = """
afl-3.0 agpl-3.0 apache-2.0 artistic-2.0 bsd bsd-2-clause bsd-3-clause bsd-3-clause-clear bsl-1.0 c-uda cc
cc-by-2.0 cc-by-2.5 cc-by-3.0 cc-by-4.0 cc-by-nc-2.0 cc-by-nc-3.0 cc-by-nc-4.0 cc-by-nc-nd-3.0 cc-by-nc-nd-4.0
cc-by-nc-sa-2.0 cc-by-nc-sa-3.0 cc-by-nc-sa-4.0 cc-by-nd-4.0 cc-by-sa-3.0 cc-by-sa-4.0 cc0-1.0
cdla-permissive-1.0 cdla-permissive-2.0 cdla-sharing-1.0 creativeml-openrail-m ecl-2.0 epl-1.0 epl-2.0
etalab-2.0 eupl-1.1 eupl-1.2 gfdl gpl gpl-2.0 gpl-3.0 isc lgpl lgpl-2.1 lgpl-3.0 lgpl-lr mit mpl-2.0 ms-pl
ncsa odbl odc-by openrail osl-3.0 pddl unlicense wtfpl zlib
"""
_OTHER_SPELLINGS = {"cc0": "cc0-1.0", "odbl-1.0": "odbl", "odc-by-1.0": "odc-by", "pddl-1.0": "pddl"}
_CREATIVE_COMMONS = re.compile(
    r"https?://(?:www\.)?creativecommons\.org/\w+/([a-z-]+)/(\d\.\d)(?:/(?:legalcode|deed)?(?:\.\w+)?)?"
)
_LONG_FORMS = {
    "creative commons": "cc",
    "attribution": "by",
    "noncommercial": "nc",
    "sharealike": "sa",
    "noderivatives": "nd",
    "cc-zero": "cc0",
}


def hub_licence(licence: str) -> str:
    """Return the Hub's id of a licence's name or Creative Commons address, or "other"."""
    text = licence.strip().lower()
    if address := _CREATIVE_COMMONS.fullmatch(text):
        text = f"cc-{address[1]}-{address[2]}"
    for long_form, short_form in _LONG_FORMS.items():
        text = text.replace(long_form, short_form)
    ids = {name: name for name in _HUB_IDS.split()} | _OTHER_SPELLINGS
    return next((hub_id for name, hub_id in ids.items() if _key(name) == _key(text)), "other")


def _key(name: str) -> str:
    return re.sub(r"\b(?:the|licen[cs]e|international|version)\b|[\s_,-]", "", name)
