import io
import json
import shutil
import struct
import subprocess
import zlib

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms, PngImagePlugin
from scenes import day, night

from edge_enhance import Enhancer, InputError
from edge_enhance.media.stills import open_still
from edge_enhance.metrics import psnr
from edge_enhance.stream.file_job import run_file
from edge_enhance.stream.settings import Progress, Settings

PICTURE = night(67, 41)
DEEP = np.linspace(0, 9000, 41 * 67 * 4).reshape(41, 67, 4).astype(np.uint16)
ICC = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")


def run(path, name=None, enhancer=None, **settings):
    outputs = [path.with_name(name)] if name else []
    summary = run_file(enhancer or Enhancer(), path, outputs, Settings(**settings), Progress())
    return summary.outputs[0], summary.notes


def tags(path):
    """What a camera wrote, by an independent reader."""
    groups = ["-GPS:all", "-ExifIFD:all", "-MakerNotes:all", "-XMP:all", "-ICC_Profile:all", "-Make", "-Orientation"]
    (found,) = json.loads(subprocess.check_output(["exiftool", "-j", "-n", "-G1", "-a", "-u", *groups, path]))
    del found["SourceFile"]
    return found


def deep_png(path, pixels):
    def chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))

    header = struct.pack(">IIBB3x", pixels.shape[1], len(pixels), 16, {1: 0, 2: 4, 3: 2, 4: 6}[pixels.shape[2]])
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b""))


@pytest.mark.parametrize(
    ("suffix", "mode", "becomes"),
    [(suffix, mode, mode) for suffix in ("png", "tif") for mode in ("L", "LA", "RGB", "RGBA")]
    + [("png", "P", "RGB"), ("tif", "P", "RGB"), ("png", "1", "L"), ("webp", "RGBA", "RGBA"), ("bmp", "RGB", "RGB")],
)
def test_lossless_formats_give_exactly_the_enhanced_pixels(tmp_path, enhancer, suffix, mode, becomes):
    image = Image.fromarray(np.dstack([PICTURE, np.arange(41 * 67).reshape(41, 67).astype(np.uint8)]))
    image = (image if "A" in mode else image.convert("RGB")).convert(mode)
    image.save(tmp_path / f"a.{suffix}", lossless=True, exact=True)
    result = Image.open(run(tmp_path / f"a.{suffix}")[0])
    assert result.mode == becomes
    pixels = np.asarray(image.convert(becomes))
    expected = np.dstack([enhancer(pixels[..., 0]), pixels[..., 1]]) if mode == "LA" else enhancer(pixels)
    assert (np.asarray(result) == expected).all()


@pytest.mark.parametrize("mode", ["P", "RGB", "L"])
def test_a_transparent_colour_becomes_alpha(tmp_path, mode):
    image = Image.fromarray(PICTURE).convert(mode)
    image.save(tmp_path / "a.png", transparency=image.getpixel((0, 0)))
    expected = Image.open(tmp_path / "a.png").convert("RGBA").getchannel("A")
    assert Image.open(run(tmp_path / "a.png")[0]).getchannel("A").tobytes() == expected.tobytes()


@pytest.mark.parametrize("samples", [1, 2, 3, 4])
def test_sixteen_bit_png_stays_sixteen_bit(tmp_path, enhancer, samples):
    deep_png(tmp_path / "a.png", DEEP[..., :samples])
    with open_still(run(tmp_path / "a.png")[0]) as still:
        found = still.decode().planes[0]
    expected = np.dstack([enhancer(DEEP[..., 0]), DEEP[..., 1]]) if samples == 2 else enhancer(DEEP[..., :samples])
    assert (found == expected).all()
    assert len(np.unique(found[..., 0])) > 1000


@pytest.mark.parametrize(
    "pixels", [DEEP[..., 0], DEEP[..., :3], DEEP, PICTURE], ids=["grey16", "rgb16", "rgba16", "rgb"]
)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": ">"},
        {"compression": "zlib", "predictor": True},
        {"tile": (16, 32)},
        {"bigtiff": True},
    ],
    ids=str,
)
def test_tiff_layouts_keep_depth_and_tags(tmp_path, enhancer, pixels, options):
    scale = (33550, "d", 3, (0.5, 0.5, 0.0), True)
    kind = "rgb" if pixels.ndim == 3 else "minisblack"
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric=kind, extratags=[scale], **options)
    output = run(tmp_path / "a.tif")[0]
    with tifffile.TiffFile(output) as file:
        assert (file.asarray() == enhancer(pixels)).all()
        assert file.pages[0].tags[33550].value == (0.5, 0.5, 0.0)
    assert output.stat().st_size < pixels.nbytes * 1.7 + 1000


def test_a_turned_sixteen_bit_tiff_is_stored_as_it_was(tmp_path, enhancer):
    tifffile.imwrite(tmp_path / "a.tif", DEEP[..., :3], extratags=[(274, "H", 1, 6, True)])
    assert (tifffile.imread(run(tmp_path / "a.tif")[0]) == enhancer(DEEP[..., :3])).all()


def test_white_is_zero_tiff_is_not_inverted(tmp_path, enhancer):
    for name, pixels in (("a.tif", PICTURE[..., 0]), ("b.tif", DEEP[..., 0])):
        tifffile.imwrite(tmp_path / name, ~pixels, photometric="miniswhite")
        assert (tifffile.imread(run(tmp_path / name)[0]) == enhancer(pixels)).all()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "lzw.tif", "webp"])
def test_orientation_is_kept_and_never_applied(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    options = {"compression": "tiff_lzw"} if "lzw" in suffix else {"quality": 95}
    grey = PICTURE[..., :1].repeat(3, 2) * 4
    Image.fromarray(grey).save(tmp_path / f"a.{suffix}", exif=exif, **options)
    output = run(tmp_path / f"a.{suffix}", enhancer=Enhancer(strength=1e-6))[0]
    assert Image.open(output).getexif()[ExifTags.Base.Orientation] == orientation
    assert psnr(tifffile.imread(output) if "tif" in suffix else np.asarray(Image.open(output)), grey) > 35


@pytest.mark.parametrize(
    "options", [{"quality": 60}, {"quality": 100, "subsampling": 0}, {"progressive": True}], ids=str
)
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_jpeg_quality_does_not_drop(tmp_path, mode, options):
    Image.fromarray(night(640, 480) * 4).convert(mode).save(tmp_path / "a.jpg", dpi=(300, 300), **options)
    before = Image.open(tmp_path / "a.jpg")
    after = Image.open(run(tmp_path / "a.jpg", enhancer=Enhancer(strength=1e-6))[0])
    assert (after.mode, after.info["dpi"], after.layer) == (mode, (300, 300), before.layer)
    assert psnr(np.asarray(after), np.asarray(before)) > 45


@needs_exiftool
@pytest.mark.parametrize("target", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_metadata_is_kept(tmp_path, suffix, target):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(PICTURE).save(path, icc_profile=ICC)
    written = ["-GPSLatitude=33.5", "-GPSLatitudeRef=S", "-GPSAltitude=12.25", "-GPSAltitudeRef#=1", "-EXIF:Make=Maker"]
    written += ["-ExposureTime=1/8", "-Orientation#=6", "-XMP-drone-dji:GimbalPitchDegree=-90"]
    subprocess.run(["exiftool", "-q", "-overwrite_original", *written, path], check=True)
    before = tags(path)
    assert {"GPS:GPSLatitude", "XMP-drone-dji:GimbalPitchDegree", "ICC_Profile:ProfileDescription"} <= before.keys()
    assert tags(run(path, f"b.{target}")[0]) == before


@needs_exiftool
def test_a_real_drone_photo_keeps_every_tag(tmp_path, data):
    for original in sorted((data / "day/test").iterdir()):
        before = tags(original)
        assert any(name.startswith("DJI:") for name in before)
        path = shutil.copy(original, tmp_path / original.name)
        output = run(path, enhancer=Enhancer(strength=0.5))[0]
        assert output.read_bytes() != path.read_bytes()
        assert tags(output) == before


def test_a_daylight_jpeg_is_not_encoded_again(tmp_path):
    Image.fromarray(day()).save(tmp_path / "a.jpg")
    assert run(tmp_path / "a.jpg")[0].read_bytes() == (tmp_path / "a.jpg").read_bytes()


def test_png_text_is_kept(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_text("Site", "Ångström 湖")
    Image.fromarray(PICTURE).save(tmp_path / "a.png", pnginfo=text)
    assert Image.open(run(tmp_path / "a.png")[0]).text == {"Site": "Ångström 湖"}


def jpeg_with(segment):
    file = io.BytesIO()
    Image.fromarray(PICTURE).save(file, "JPEG")
    return b"\xff\xd8\xff\xe1" + struct.pack(">H", len(segment) + 2) + segment + file.getvalue()[2:]


XMP = b"http://ns.adobe.com/xap/1.0/\0"


@pytest.mark.parametrize(
    ("segment", "kind"),
    [
        (b"FLIR\0\1\0\0", "thermal"),
        (XMP + b'<d drone-dji:ImageSource="InfraredCamera"/>', "thermal"),
        (XMP + b"<Camera:BandName>NIR</Camera:BandName>", "multispectral"),
        (XMP + b'<d drone-dji:BandName="Red"/>', "multispectral"),
        (XMP + b'<d drone-dji:ImageSource="WideCamera"/>', None),
        (XMP + b"<Camera:BandName><rdf:li>Red</rdf:li><rdf:li>Green</rdf:li><rdf:li>Blue</rdf:li>", None),
    ],
)
def test_measurements_are_copied_and_named(tmp_path, segment, kind):
    (tmp_path / "a.jpg").write_bytes(jpeg_with(segment))
    output, notes = run(tmp_path / "a.jpg")
    assert (output.read_bytes() == jpeg_with(segment)) == bool(kind)
    assert [kind in note for note in notes] == [True] * bool(kind)


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("kind", [1, 7])
def test_tiff_xmp_is_read_in_both_its_types(tmp_path, enhancer, kind):
    for name, xmp in (("band.tif", b"<Camera:BandName>NIR<"), ("turned.tif", b'<d tiff:Orientation="6"/>')):
        tifffile.imwrite(tmp_path / name, PICTURE, extratags=[(700, kind, len(xmp), xmp, True)])
    assert "multispectral" in run(tmp_path / "band.tif")[1][0]
    assert (tifffile.imread(run(tmp_path / "turned.tif")[0]) == enhancer(PICTURE)).all()


def test_a_float_tiff_is_copied(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.full((8, 8), 21.5, np.float32))
    assert run(tmp_path / "a.tif")[0].read_bytes() == (tmp_path / "a.tif").read_bytes()


def test_compare_puts_the_input_on_the_left(tmp_path, enhancer):
    Image.fromarray(PICTURE).save(tmp_path / "a.png")
    found = np.asarray(Image.open(run(tmp_path / "a.png", compare=True)[0]))
    assert (found == np.hstack([PICTURE, enhancer(PICTURE)])).all()


def test_the_content_decides_not_the_name(tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / "scan", "PNG")
    Image.fromarray(PICTURE).save(tmp_path / "a.jpg", "PNG")
    assert run(tmp_path / "scan")[0].name == "scan.enhanced.png"
    assert Image.open(run(tmp_path / "a.jpg")[0]).format == "JPEG"


def test_losses_to_a_narrower_format_are_named_or_refused(tmp_path):
    deep_png(tmp_path / "a.png", DEEP[..., :3])
    assert "8 bits" in run(tmp_path / "a.png", "a.jpg")[1][0]
    deep_png(tmp_path / "b.png", DEEP)
    with pytest.raises(InputError, match="transparency"):
        run(tmp_path / "b.png", "b.jpg")


@pytest.mark.parametrize(
    ("name", "save", "message"),
    [
        ("a.jpg", lambda image, path: image.convert("CMYK").save(path), "CMYK"),
        ("a.tif", lambda image, path: image.save(path, save_all=True, append_images=[image]), "several pictures"),
        ("a.png", lambda image, path: image.save(path, save_all=True, append_images=[image.rotate(9)]), "several"),
        ("a.tif", lambda _, path: tifffile.imwrite(path, DEEP, photometric="rgb", extrasamples=[0]), "extra"),
        ("a.tif", lambda _, path: tifffile.imwrite(path, DEEP.T[:3], photometric="rgb", planarconfig=2), "one colour"),
        ("a.dng", lambda image, path: image.save(path, "TIFF"), "raw"),
    ],
)
def test_unsupported_kinds_are_refused_by_name(tmp_path, name, save, message):
    save(Image.fromarray(PICTURE), tmp_path / name)
    with pytest.raises(InputError, match=message):
        run(tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("share", [0.01, 0.3, 0.9])
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp", "a.bmp", "deep.png", "deep.tif", "zip.tif"])
def test_a_truncated_still_is_refused(tmp_path, capfd, name, share):
    path = tmp_path / name
    if name == "deep.png":
        deep_png(path, DEEP)
    elif name in ("deep.tif", "zip.tif"):
        tifffile.imwrite(
            path, *([DEEP] if "deep" in name else [PICTURE]), compression="zlib" if "zip" in name else None
        )
    else:
        Image.fromarray(night(300, 200)).save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError, match=name):
        run(path)
    assert list(tmp_path.iterdir()) == [path]
    assert not capfd.readouterr().err
