"""Tells which of an image's tags and named values give a position, by their names or by their looks."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

_PLACE_NAME = re.compile(
    r"latitud|longitud|gps|gnss|koordinat|coord(?!inator)|coörd|breitengrad|längengrad|широт|долгот|координат"
    r"|纬度|经度|緯度|経度|經度|위도|경도|easting|northing|geohash|geotag|geopoint|georef|geoloc|geojson"
    r"|\b(?:lat|lon|lng|lat ?(?:lon|long|lng)|(?:lon|long|lng) ?lat|geo|geom|geometry|wkt|wkb|footprint)\b"
    r"|\b(?:utm|mgrs|usng|grid ref\w*|plus ?code|what 3 words|w 3 w|quadkey)\b"
    r"|\b(?:location|position|address|street|post ?code|postal code|zip ?code)\b"
)
# Such a name means a position only beside a number as exact as one.
_AXIS_NAME = re.compile(r"\b(?:long|[xyne]|north|east|pos|loc|breite|länge)\b")
_EXACT_NUMBER = re.compile(r"[-+]?(?:[1-9]\d{0,2}[.,]\d{3,}|\d{6,8}(?:[.,]\d+)?)")
_DEGREES = r"\d{1,3}[.,]\d{3,20}"
# These are matched against "name=value". They are in degrees, which begin with 0 near Greenwich.
_NAMED_DEGREES = re.compile(
    rf"long=[-+]?\d{{1,3}}[.,]\d+|[^=]*(?:lat|lon|lng|long)(?:s|dd|deg)?\b[^=]*=[-+]?{_DEGREES}"
)
_BETWEEN = r"(?:(?: ?[,;/|] {0,3}|%2[Cc]|\s{1,3})[-+]?|[-+])"
_POSITION = re.compile(
    rf"(?<![\d.,])(?!0\.\d+\W+0\.){_DEGREES}{_BETWEEN}{_DEGREES}"  # 52.5200, 13.4050
    rf"|{_DEGREES} ?°? ?[NSEW]\b|\b[NSEW] ?{_DEGREES}"
    r"|\d ?(?:°|deg) ?\d{1,2}(?:[.,]\d{1,9})? ?['′’]"  # 52° 31′
    r"|\b(?i:geo:|lat(?:itude)?[\"']? ?[:=] ?[\"']?|(?:point|polygon) ?z? ?\(+)[-+]?\d"
    r"|\b\d{1,2}[C-X] ?[A-Z]{2} ?\d{3,5} ?\d{3,5}\b|\b\d{1,2} ?[C-X] \d{6}(?: ?m?E)?,? \d{7}"  # MGRS and UTM
)


def is_position(name: str, value: str) -> bool:
    words = _words(name)
    if _PLACE_NAME.search(words) or (_AXIS_NAME.search(words) and _EXACT_NUMBER.fullmatch(value)):
        return True
    return bool(_NAMED_DEGREES.fullmatch(f"{words}={value}") or _POSITION.search(value))


def without_positions(fields: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Return an image's values and its list of `tags` without positions, and the names that lost any."""
    kept: dict[str, Any] = {}
    for name, value in fields.items():
        if isinstance(value, list):
            if tags := [tag for tag in value if not is_position("", tag)]:
                kept[name] = tags
        elif not is_position(name, value):
            kept[name] = value
    return kept, [name for name, value in fields.items() if kept.get(name) != value]


@lru_cache(1000)
def _words(name: str) -> str:
    """Return "drone lat 2" for droneLat2 and drone_lat_2."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced.casefold()))
