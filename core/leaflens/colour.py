"""Any depth and colour space to 8-bit sRGB."""

import io
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image, ImageCms

# HEIF may name its colour space by ITU-T H.273 code points instead of carrying a profile.
_HDR_TRANSFERS = (16, 18)
_TO_SRGB = {
    12: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0982]],  # Display P3
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
}


def is_hdr(info: Mapping[Any, Any]) -> bool:
    """Whether the pixels are PQ or HLG, which no two viewers show alike."""
    return info.get("nclx_profile", {}).get("transfer_characteristics") in _HDR_TRANSFERS


def eight_bit(image: Image.Image) -> Image.Image:
    """Pillow narrows deep colour itself, but clips deep grey to white."""
    if not image.mode.startswith(("I", "F")):
        return image
    levels = np.nan_to_num(np.asarray(image, dtype=np.float32))
    white = max(1.0 if image.mode == "F" else 65535.0, float(levels.max()))
    return Image.fromarray((levels.clip(0) * (255 / white)).round().astype(np.uint8))


def srgb(image: Image.Image, info: Mapping[Any, Any]) -> Image.Image:
    """RGB, converted from the colour space that the file's `info` declares."""
    if info.get("icc_profile"):
        # Viewers ignore a profile that is damaged, or that does not fit the pixels.
        with suppress(ImageCms.PyCMSError):
            source, target = io.BytesIO(info["icc_profile"]), ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, source, target, outputMode="RGB") or image
    elif matrix := _TO_SRGB.get(info.get("nclx_profile", {}).get("color_primaries")):
        level = np.arange(256, dtype=np.float32) / 255
        linear = np.where(level > 0.04045, ((level + 0.055) / 1.055) ** 2.4, level / 12.92)
        mixed = linear[np.asarray(image.convert("RGB"))] @ np.array(matrix, np.float32).T
        image = Image.fromarray(np.interp(mixed, linear, np.arange(256)).round().astype(np.uint8))
    return image.convert("RGB")
