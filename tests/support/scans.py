"""Synthetic scans of a text."""

import io
import random
from pathlib import Path

from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont

FONTS = Path("/usr/share/fonts/truetype/dejavu")


def scanned(text, *, font="DejaVuSans.ttf", size=28, blur=0.0, noise=0, skew=0.0, seed=0):
    """A size of 28 is 10 points at 200 dots an inch."""
    face = ImageFont.truetype(FONTS / font, size)
    _, _, width, height = ImageDraw.Draw(Image.new("L", (1, 1))).multiline_textbbox(
        (0, 0), text, face, spacing=12
    )
    page = Image.new("L", (width + 120, height + 120), 255)
    ImageDraw.Draw(page).multiline_text((60, 60), text, 0, face, spacing=12)
    page = page.rotate(skew, Image.Resampling.BICUBIC, fillcolor=255).filter(ImageFilter.GaussianBlur(blur))
    grain = Image.frombytes("L", page.size, random.Random(seed).randbytes(page.width * page.height))
    return ImageChops.subtract(page, grain.point(lambda level: level * noise // 255))


def saved(page, kind="png", **options):
    page.save(out := io.BytesIO(), kind, **options)
    return out.getvalue()
