"""Turns a decoded frame of a clip into the picture that a player would show."""

from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from datasets.formats.records import ReadError

if TYPE_CHECKING:
    from av import VideoFrame

# Codes of ITU-T H.273.
_UNSPECIFIED = 2
_BT2020_PRIMARIES = 9
_PQ = 16
_HLG = 18
_WHITE_NITS = 203  # BT.2408's reference white
_PEAK_NITS = 1000  # of the display that HDR is graded for
_BT2020_LUMA = np.array([0.2627, 0.6780, 0.0593], np.float32)
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
_KNEE = 0.7  # Light below this share of white is kept as it is, and brighter light is compressed.
_HD_WIDTH = 1280
_HD_HEIGHT = 720
_MAX_PIXEL_ASPECT = 4  # Anamorphic lenses and old discs stay below 3.


def check_shape(width: int, height: int, pixel_aspect: float, max_pixels: int) -> None:
    """Refuse a clip whose frames would be stretched beyond reason or beyond the limit."""
    if not 1 / _MAX_PIXEL_ASPECT <= pixel_aspect <= _MAX_PIXEL_ASPECT:
        raise ReadError(
            f"The clip states a pixel aspect ratio of {pixel_aspect:g}, which no camera has. "
            "Save it again with square pixels."
        )
    if width * pixel_aspect * height > max_pixels:
        raise ReadError(f"The clip's frames are over the limit of {max_pixels / 1e6:g} megapixels.")


def shown_picture(frame: "VideoFrame", pixel_aspect: float) -> Image.Image:
    """Return the frame deinterlaced, in sRGB, with square pixels and upright."""
    matrix = _display_matrix(frame)
    width = max(1, round(frame.width * pixel_aspect))
    if frame.interlaced_frame:
        frame = _filtered(frame, "estdif", "mode=frame")
    if frame.color_trc in (_PQ, _HLG):
        picture = _tone_mapped(frame, width)
    else:
        picture = frame.to_image(width=width, height=frame.height, src_colorspace=_assumed_colours(frame))
    return _upright(picture, matrix)


def _assumed_colours(frame: "VideoFrame") -> str | None:
    """Players take HD that names no colour matrix for BT.709, where FFmpeg takes it for BT.601."""
    is_hd = max(frame.width, frame.height) >= _HD_WIDTH or min(frame.width, frame.height) >= _HD_HEIGHT
    return "ITU709" if is_hd and frame.colorspace == _UNSPECIFIED else None


def _filtered(frame: "VideoFrame", name: str, options: str) -> "VideoFrame":
    """Pass one frame through one of FFmpeg's filters."""
    import av

    graph = av.filter.Graph()
    source = graph.add_buffer(
        width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1, 1000)
    )
    graph.link_nodes(source, graph.add(name, options), graph.add("buffersink")).configure()
    graph.vpush(frame)
    graph.vpush(None)
    return graph.vpull()


def _tone_mapped(frame: "VideoFrame", width: int) -> Image.Image:
    """PyAV's FFmpeg has `tonemap`, but not the `zscale` that would give it linear light."""
    import av

    signal = frame.to_ndarray(width=width, height=frame.height, format="rgb48le")
    light = _linear_light(signal, frame.color_trc)
    if frame.color_primaries in (_BT2020_PRIMARIES, _UNSPECIFIED):
        light = light @ _BT2020_TO_BT709.T
    linear = av.VideoFrame.from_ndarray(light.clip(0), format="gbrpf32le")
    options = f"tonemap=mobius:param={_KNEE}:desat=0:peak={_PEAK_NITS / _WHITE_NITS}"
    light = _filtered(linear, "tonemap", options).to_ndarray().clip(0, 1)
    srgb = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return Image.fromarray((srgb * 255).round().astype(np.uint8))


def _linear_light(signal: np.ndarray, transfer: int) -> np.ndarray:
    """Return the light of 16-bit signals by the formulas of BT.2100, with 1 for reference white."""
    codes = np.linspace(0, 1, 2**16)
    if transfer == _PQ:
        root = codes ** (1 / 78.84375)
        nits = 10_000 * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
        return (nits / _WHITE_NITS).astype(np.float32)[signal]
    upper = (np.exp((codes - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(codes <= 0.5, codes**2 / 3, upper).astype(np.float32)[signal]
    gain = (scene @ _BT2020_LUMA) ** 0.2 * (_PEAK_NITS / _WHITE_NITS)
    return scene * gain[..., None]


def _display_matrix(frame: "VideoFrame") -> np.ndarray:
    """Return the 2 x 2 part of the matrix by which a player turns and mirrors the frame."""
    stated = frame.side_data.get("DISPLAYMATRIX")
    if stated is None:
        return np.eye(2)
    return np.frombuffer(bytes(stated), np.int32).reshape(3, 3)[:2, :2].astype(float)


def _upright(picture: Image.Image, matrix: np.ndarray) -> Image.Image:
    if np.linalg.det(matrix) < 0:
        picture = picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
    # The first row says where the x axis goes, which that flip leaves alone.
    clockwise = round(np.degrees(np.arctan2(matrix[0, 1], matrix[0, 0])))
    return picture.rotate(-clockwise, expand=True)
