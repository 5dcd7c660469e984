"""Cairn reads the pixels that Pillow reads, once they are upright and without alpha."""

import io
import struct
import subprocess
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

XMP_SPELLINGS = ('<rdf:Description tiff:Orientation="{}"/>', "<tiff:Orientation>{}</tiff:Orientation>")


def noise(mode: str, seed: int = 0) -> Image.Image:
    pixels = np.random.default_rng(seed).integers(0, 256, (21, 34, 4), np.uint8)
    pixels[:9, :, 3] = 0
    return Image.fromarray(pixels).convert(mode)


def encoded(image: Image.Image, format: str, **options: Any) -> bytes:
    image.save(out := io.BytesIO(), format, **options)
    return out.getvalue()


def exif(orientation: int, order: str = "<", kind: str = "H", tag: int = 0x112) -> bytes:
    entry = struct.pack(f"{order}HHI{kind}", tag, {"H": 3, "I": 4}[kind], 1, orientation).ljust(12, b"\0")
    return (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, 1) + entry + bytes(4)


def with_segments(jpeg: bytes, *bodies: bytes) -> bytes:
    return jpeg[:2] + b"".join(b"\xff\xe1" + struct.pack(">H", len(body) + 2) + body for body in bodies) + jpeg[2:]


def chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def in_small_chunks(png: bytes, size: int) -> bytes:
    pixels = png[41:-16]
    return png[:33] + b"".join(chunk(b"IDAT", pixels[at : at + size]) for at in range(0, len(pixels), size)) + png[-12:]


def assert_read_alike(build: Path, folder: Path, files: dict[str, bytes], tolerance: int = 0) -> None:
    for name, content in files.items():
        (folder / name).write_bytes(content)
    done = subprocess.run([build / "tests/dump_images", *files], cwd=folder, capture_output=True, check=True)
    assert done.stderr == b""
    assert {path.name: path.read_text() for path in folder.glob("*.error")} == {}
    wrong = []
    for name, content in files.items():
        theirs = np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGBA"), int)[..., :3]
        ours = np.array(Image.open(folder / f"{name}.ppm"), int)
        if ours.shape != theirs.shape or np.abs(ours - theirs).max() > tolerance:
            wrong.append(name)
    assert wrong == []


def test_orientation_in_every_container(build: Path, tmp_path: Path) -> None:
    image = noise("RGB")
    jpeg, png = encoded(image, "JPEG"), encoded(image, "PNG")
    mark, xmp_mark = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0"
    files = {}
    for turn in range(10):
        tag, other = exif(turn), exif(1, tag=0x128)
        xmps = [spelling.format(turn).encode() for spelling in XMP_SPELLINGS]
        profile = f"\nexif\n{len(mark + tag):8}\n{(mark + tag)[:9].hex()}\n{(mark + tag)[9:].hex()}\n".encode()
        jpegs = [
            [mark + tag],
            [mark + exif(turn, ">", "I")],
            [mark + tag, mark + other],
            [mark + exif(1), mark + tag],
            [mark + tag[:12], mark + tag[12:]],
            [mark + mark + tag],
            [xmp_mark + xmps[0], mark + other],
            [xmp_mark + xmps[1]],
            [xmp_mark + b'tiff:Orientation="6"', mark + tag],
        ]
        chunks = [
            chunk(b"eXIf", tag),
            chunk(b"eXIf", mark + exif(turn, ">")),
            chunk(b"tEXt", b"Raw profile type exif\0" + profile),
            chunk(b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(profile)),
            chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + xmps[0]),
            chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0en\0name\0" + zlib.compress(xmps[1])),
        ]
        many = in_small_chunks(png, 7 + 30 * turn)
        groups = {
            "jpg": [with_segments(jpeg, *bodies) for bodies in jpegs],
            "early.png": [png[:33] + one + png[33:] for one in chunks],
            "late.png": [many[:-12] + one + chunk(b"tEXt", b"a\0" + bytes(900)) + many[-12:] for one in chunks],
            "webp": [
                encoded(image, "WEBP", exif=tag),
                encoded(image, "WEBP", exif=mark + mark + tag, lossless=True),
                encoded(image, "WEBP", xmp=xmps[0]),
            ],
            "tif": [
                encoded(image, "TIFF", tiffinfo={0x112: turn, 278: 4}),
                encoded(image, "TIFF", tiffinfo={0x112: turn}, big_tiff=True),
                encoded(image.convert("L"), "TIFF", tiffinfo={0x112: min(max(turn, 1), 8)}, compression="tiff_lzw"),
                encoded(image, "TIFF", tiffinfo={700: xmps[1]}),
            ],
        }
        files |= {f"{turn}-{i}.{end}": content for end, group in groups.items() for i, content in enumerate(group)}
    assert_read_alike(build, tmp_path, files)


def test_every_mode_and_no_alpha(build: Path, tmp_path: Path) -> None:
    modes = {
        "PNG": ["1", "L", "LA", "P", "RGB", "RGBA"],
        "TIFF": ["1", "L", "LA", "P", "PA", "RGB", "RGBA"],
        "JPEG": ["L", "RGB"],
        "WEBP": ["RGB", "RGBA"],
        "BMP": ["1", "L", "P", "RGB", "RGBA"],
        "PPM": ["1", "L", "RGB"],
    }
    files = {f"{mode}.{format}": encoded(noise(mode), format) for format in modes for mode in modes[format]}
    for compression in ("tiff_adobe_deflate", "tiff_lzw", "packbits"):
        files[f"{compression}.tif"] = encoded(noise("RGBA"), "TIFF", compression=compression)
    files |= {
        "jpeg.tif": encoded(noise("RGB"), "TIFF", compression="jpeg"),
        "fax.tif": encoded(noise("1"), "TIFF", compression="group4"),
        "clear_grey.png": encoded(noise("L"), "PNG", transparency=noise("L").getpixel((0, 0))),
        "four_bits.png": encoded(noise("RGB").quantize(16), "PNG", bits=4, transparency=3),
        "progressive.jpg": encoded(noise("RGB"), "JPEG", progressive=True),
        "exact.webp": encoded(noise("RGBA"), "WEBP", lossless=True, exact=True),
        "animated.webp": encoded(noise("RGB"), "WEBP", save_all=True, append_images=[noise("RGB", 1)]),
        "animated.png": encoded(noise("RGB"), "PNG", save_all=True, append_images=[noise("RGB", 1)]),
        "bad_profile.png": encoded(noise("RGB"), "PNG", icc_profile=b"not a profile"),
    }
    assert_read_alike(build, tmp_path, files)


def test_inks_to_their_rounding(build: Path, tmp_path: Path) -> None:
    inks = Image.frombytes("CMYK", (34, 21), noise("RGBA").tobytes())
    assert_read_alike(build, tmp_path, {format: encoded(inks, format) for format in ("JPEG", "TIFF")}, tolerance=2)
