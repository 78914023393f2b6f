import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from leaflens import images
from leaflens.errors import PhotoError
from support import encoded

CORNERS = np.array([[(200, 40, 40), (40, 160, 60)], [(40, 60, 200), (230, 220, 90)]], np.uint8)
UPRIGHT = Image.fromarray(CORNERS).resize((96, 64), Image.Resampling.NEAREST)


def corners(picture):
    return np.asarray(picture)[[16, 16, 48, 48], [24, 72, 24, 72]].reshape(2, 2, 3).astype(int)


def assert_upright(picture, within=8):
    assert (picture.mode, picture.size) == ("RGB", UPRIGHT.size)
    assert np.abs(corners(picture) - CORNERS).max() <= within


def with_orientation(picture, orientation):
    """The pixels as a camera stores them, and the tag that turns them upright."""
    exif = Image.Exif()
    exif[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)
    tagged = picture.copy()
    tagged.info["exif"] = exif.tobytes()
    stored = Image.fromarray(np.asarray(ImageOps.exif_transpose(tagged)))
    exif[0x0112] = orientation
    return stored, exif.tobytes()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_turned_upright_once(kind, orientation):
    stored, exif = with_orientation(UPRIGHT, orientation)
    picture = images.decode(encoded(stored, kind, exif=exif), "a")
    assert_upright(picture)
    assert_upright(images.from_picture(picture, "a"))
    assert not picture.getexif()


@pytest.mark.parametrize("kind", ["HEIF", "WEBP", "AVIF", "TIFF", "BMP", "GIF"])
def test_a_format_is_known_by_its_content(kind, tmp_path):
    (tmp_path / "photo.jpg").write_bytes(encoded(UPRIGHT, kind))
    assert_upright(images.load(tmp_path / "photo.jpg"))


@pytest.mark.parametrize("kind", ["MPO", "TIFF", "GIF", "WEBP", "PNG", "HEIF"])
def test_the_first_frame_is_used(kind):
    data = encoded(UPRIGHT, kind, save_all=True, append_images=[ImageOps.invert(UPRIGHT)])
    assert_upright(images.decode(data, "a"))


@pytest.mark.parametrize(
    ("picture", "kind"),
    [
        (UPRIGHT.convert("CMYK"), "JPEG"),
        (UPRIGHT.convert("CMYK"), "TIFF"),
        (UPRIGHT.quantize(4), "PNG"),
        (UPRIGHT.convert("RGBA"), "PNG"),
        (UPRIGHT.convert("LAB"), "TIFF"),
    ],
)
def test_colour_modes_keep_their_colours(picture, kind):
    assert_upright(images.decode(encoded(picture, kind), "a"))


@pytest.mark.parametrize(
    ("picture", "options"),
    [
        (Image.new("RGBA", (8, 8), (9, 200, 9, 0)), {}),
        (Image.new("LA", (8, 8), (0, 0)), {}),
        (Image.new("P", (8, 8), 0), {"transparency": 0}),
        (Image.new("RGB", (8, 8), (1, 2, 3)), {"transparency": (1, 2, 3)}),
    ],
)
def test_what_is_transparent_shows_white(picture, options):
    assert images.decode(encoded(picture, **options), "a").getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize(
    ("levels", "kind"),
    [
        (np.array([[0, 100, 255]], "u1"), "PNG"),
        (np.array([[0, 25700, 65535]], "<u2"), "PNG"),
        (np.array([[0, 25700, 65535]], "<u2"), "TIFF"),
        (np.array([[0, 25700, 65535]], ">u2"), "TIFF"),
        (np.array([[0, 100 / 255, 1]], "f4"), "TIFF"),
    ],
)
def test_grey_of_any_depth_is_rescaled(levels, kind):
    picture = images.decode(encoded(Image.fromarray(levels), kind), "a")
    assert np.asarray(picture).tolist() == [[[0] * 3, [100] * 3, [255] * 3]]


def png(width, height, depth, rows):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def test_sixteen_bit_colour_is_rescaled():
    data = png(1, 1, 16, b"\0" + struct.pack(">3H", 10 * 257, 120 * 257, 250 * 257))
    assert images.decode(data, "a").getpixel((0, 0)) == (10, 120, 250)


def display_p3():
    """sRGB's profile with the primaries of Display P3, as phones use."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.2920, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for tag, xyz in primaries.items():
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(v * 65536) for v in xyz))
    return bytes(profile)


@pytest.mark.parametrize(("mode", "kind"), [("RGB", "JPEG"), ("RGB", "HEIF"), ("RGBA", "PNG")])
def test_a_wide_gamut_profile_is_applied(mode, kind):
    pure_red_in_p3 = Image.new(mode, (64, 64), (234, 51, 35))
    picture = images.decode(
        encoded(pure_red_in_p3, kind, icc_profile=display_p3(), quality=98), "a"
    )
    assert picture.getpixel((9, 9)) == pytest.approx((255, 0, 0), abs=12)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("junk", [{"icc_profile": b"junk"}, {"exif": b"Exif\0\0junk"}])
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_damaged_metadata_is_ignored(junk, kind):
    assert_upright(images.decode(encoded(UPRIGHT, kind, **junk), "a"))


@pytest.mark.parametrize("size", [(8660, 5774), (9000, 300), (200, 6000)])
def test_a_huge_or_narrow_photo_keeps_its_shape_and_its_edges(size):
    photo = Image.new("RGB", size, "green")
    photo.paste("red", (size[0] - 60, size[1] - 60, *size))
    picture = images.decode(encoded(photo, "JPEG"), "a")
    assert picture.width / picture.height == pytest.approx(size[0] / size[1], rel=0.005)
    assert min(picture.size) < 2 * images.WORKING_SIDE
    assert picture.getpixel((-1, -1)) == pytest.approx((255, 0, 0), abs=30)


NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 255, (96, 96, 3), np.uint8))
WHOLE = {kind: encoded(NOISE, kind) for kind in images.FORMATS}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", images.FORMATS)
def test_a_cut_off_file_is_refused_by_name(kind):
    with pytest.raises(PhotoError, match=r"half\.jpg .*damaged"):
        images.decode(WHOLE[kind][: len(WHOLE[kind]) // 2], "half.jpg")


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.sampled_from(images.FORMATS), st.integers(0, 200), st.binary(min_size=1, max_size=6))
def test_a_damaged_header_gives_a_picture_or_a_photo_error(kind, at, junk):
    data = WHOLE[kind][:at] + junk + WHOLE[kind][at + len(junk) :]
    try:
        assert images.decode(data, "x.img").mode == "RGB"
    except PhotoError as error:
        assert "x.img" in str(error)


def jpeg_claiming(width, height):
    data = bytearray(encoded(UPRIGHT, "JPEG"))
    struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, height, width)
    return bytes(data)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"leaf,label\n", "not a photo"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a photo"),
        (WHOLE["JPEG"][:2000] + bytes(20_000), "cut off"),
        (encoded(UPRIGHT, "TIFF", tiffinfo={254: 1}), "RAW"),
        (encoded(UPRIGHT, "HEIF", transfer_characteristics=16), "HDR"),
        (png(10_000, 7_001, 8, b""), "megapixels"),
        (png(60_000, 60_000, 8, b""), "megapixels"),
        (jpeg_claiming(15_000, 14_001), "megapixels"),
    ],
    ids=range(9),
)
def test_bad_bytes_are_refused_with_the_cause(data, cause):
    with pytest.raises(PhotoError, match=f"^bad.jpg .*{cause}"):
        images.decode(data, "bad.jpg")


def test_padding_after_a_whole_jpeg_is_harmless():
    assert_upright(images.decode(encoded(UPRIGHT, "JPEG") + bytes(4096), "a"))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_tiff_tag_of_the_wrong_type_is_a_photo_error():
    data = WHOLE["TIFF"].replace(struct.pack("<HH", 273, 4), struct.pack("<HH", 273, 5), 1)
    with pytest.raises(PhotoError, match="damaged"):
        images.decode(data, "a")


def test_a_wide_gamut_named_by_code_is_applied():
    data = encoded(
        Image.new("RGB", (64, 64), (234, 51, 35)), "HEIF", color_primaries=12, quality=98
    )
    assert images.decode(data, "a").getpixel((9, 9)) == pytest.approx((255, 0, 0), abs=12)


def test_a_jpeg_at_the_limit_is_read():
    assert images.decode(jpeg_claiming(15_000, 14_000), "a").size == (625, 584)


def test_bad_paths_are_refused_with_the_cause(tmp_path):
    with (tmp_path / "big.jpg").open("wb") as file:
        file.truncate(images.MAX_BYTES + 1)
    for name, cause in {"big.jpg": "100 MB", "gone.jpg": "cannot be opened", "": "folder"}.items():
        with pytest.raises(PhotoError, match=f"{name} .*{cause}"):
            images.load(tmp_path / name)
