"""The fixed key for pseudonyms in recorded results. Anybody can work it out, so it protects nothing."""

import json
from base64 import b64encode
from hashlib import sha512

_KEY_ID = 1
_KEY = sha512(b"Inndata's public key for samples, format 1").digest()
_KEY_FIELD = b"\x12\x40"  # in Tink's message AesSivKey: field 2, with 64 bytes

# Each pseudonym starts with Tink's version byte and the key's id. These five bytes decide six characters.
PSEUDONYM_START = b64encode(b"\x01" + _KEY_ID.to_bytes(4, "big")).decode()[:6]


def sample_keyset() -> str:
    key_data = {
        "typeUrl": "type.googleapis.com/google.crypto.tink.AesSivKey",
        "value": b64encode(_KEY_FIELD + _KEY).decode(),
        "keyMaterialType": "SYMMETRIC",
    }
    key = {"keyData": key_data, "status": "ENABLED", "keyId": _KEY_ID, "outputPrefixType": "TINK"}
    return json.dumps({"primaryKeyId": _KEY_ID, "key": [key]})
