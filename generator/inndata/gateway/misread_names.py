"""Libraries take `#`, `?`, `%` and `[` in a URL for syntax, and so reach another object than was meant."""

import posixpath
import re
from fnmatch import fnmatchcase
from urllib.parse import unquote

from inndata.contract.errors import FinalError

REMEDY = (
    "Give the library an open file, from gcsfs.GCSFileSystem().open(url, mode), or use to_inndata. "
    "Or ask the supplier for names without # ? % * and [."
)


def has_url_syntax(name: str) -> bool:
    return bool(re.search(r"[#?%*\[]", name))


def is_misread_input(name: str, input_name: str) -> bool:
    """Whether `name` is what the input's name gives when it is read as a URL or as a pattern."""
    if name == input_name or not has_url_syntax(input_name):
        return False
    return name == unquote(re.split("[#?]", input_name)[0]) or fnmatchcase(name, input_name)


def is_misread_output(name: str, input_name: str) -> bool:
    """Whether `name` is what a name made from the input's gives when it is read as a URL."""
    parts = name.split("/")
    before, *after = re.split("[#?]", input_name)
    if after and parts[-1] == unquote(posixpath.basename(before)):
        return True
    stems = posixpath.splitext(input_name)[0].split("/")
    return any(stem not in name and unquote(stem) != stem and unquote(stem) in name for stem in stems)


def misread_name_error(input_name: str, url: str) -> FinalError:
    return FinalError(
        f"A library took a character in the name {input_name} for part of a URL or a pattern, "
        f"and so used {url}. Nothing was written.",
        REMEDY,
    )
