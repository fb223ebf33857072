"""Telling a file's format by how it begins, whatever it is named."""

import re

# A table's format has the name of its usual ending.
SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](?:1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\0",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "lz4": rb"\x04\x22\x4d\x18",
    "zip": rb"PK(?:\x03\x04|\x05\x06)",
    "tar": rb".{257}ustar(?:\0|  \0)",
    "7z": rb"7z\xbc\xaf",
    "rar": rb"Rar!\x1a",
    "parquet": rb"PAR1(?![\w,;|\t])",  # and not a header that begins with the column PAR1
    "arrow": rb"ARROW1\0",
    "arrows": rb"\xff{4}",  # Arrow's format for streams
    "orc": rb"ORC[\x00-\x08\x0a-\x1f].*\0",
    "avro": rb"Obj\x01",
    "xls": rb"\xd0\xcf\x11\xe0",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xpt": rb"HEADER RECORD\*{7}LIB",
    "sav": rb"\$FL[23]",
    "dta": rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\0",
    "pdf": rb"%PDF",
    "pickle": rb"\x80[\x02-\x05]",
}
_ANY_SIGNATURE = re.compile(b"|".join(b"(%s)" % pattern for pattern in SIGNATURES.values()), re.DOTALL)


def format_of(start: bytes) -> str | None:
    """Gives None for text, and for a format that is not listed."""
    found = _ANY_SIGNATURE.match(start)
    return list(SIGNATURES)[found.lastindex - 1] if found and found.lastindex else None
