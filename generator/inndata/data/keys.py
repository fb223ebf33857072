"""The key behind pseudonyms: a Tink keyset in JSON, in Secret Manager or in a file."""

import json
import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tink
from tink import daead, json_proto_keyset_format
from tink.secret_key_access import TOKEN

from inndata.contract import names
from inndata.contract.errors import DataError

_FORM = "A key is a Tink keyset of type AES256_SIV, in JSON. `generate key FILE` makes one."

daead.register()


class Key:
    def __init__(self, text: str) -> None:
        self._text = text
        handle = json_proto_keyset_format.parse(text, TOKEN)
        self.cipher = handle.primitive(daead.DeterministicAead)
        self.id: int = handle.keyset_info().primary_key_id

    def __reduce__(self) -> tuple[type["Key"], tuple[str]]:
        return Key, (self._text,)


AnyKey = Key | str | bytes | os.PathLike[str] | Mapping[str, Any] | None


def new_keyset() -> str:
    handle = tink.new_keyset_handle(daead.deterministic_aead_key_templates.AES256_SIV)
    return str(json_proto_keyset_format.serialize(handle, TOKEN))


def create_key_file(path: Path) -> bool:
    """Makes a key that only its owner can read. Returns False, and changes nothing, if the file exists."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        partial.touch(0o600)
        partial.write_text(new_keyset())
        os.link(partial, path)
    except FileExistsError:
        return False
    finally:
        partial.unlink(missing_ok=True)
    return True


def load_key(given: AnyKey = None) -> Key:
    """Loads a key in any of its forms. No message shows what was given, since that may be the key itself."""
    if isinstance(given, Key):
        return given
    given = os.environ.get(names.KEY_VARIABLE) if given is None else given
    if not given:
        raise DataError(
            "There is no key to pseudonymise with.",
            "A processor and `generate run` have one. Elsewhere, give the path of a keyset, or its name in "
            f"Secret Manager, with the option `key` or in {names.KEY_VARIABLE}. "
            "`generate key FILE` makes one.",
        )
    content = json.dumps(given) if isinstance(given, Mapping) else _content(os.fsdecode(given))
    try:
        return Key(content)
    except tink.TinkError:
        raise DataError("The key for pseudonyms is not a usable keyset.", _FORM) from None


def _content(text: str) -> str:
    if text.lstrip().startswith("{"):
        return text
    if text.startswith("projects/") and "/secrets/" in text:
        from inndata.cloud.secrets import first_version

        return first_version(text).decode(errors="replace")
    if not os.path.isfile(text):
        raise DataError("The key for pseudonyms is neither a keyset nor the path of one.", _FORM)
    return Path(text).read_text("utf-8-sig", errors="replace")
