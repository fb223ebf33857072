"""The variables that a script sees locally: none of the user's credentials, and loopback for Google."""

import os
import sys
from pathlib import Path

from inndata.contract.resources import PACKAGE
from inndata.gateway import metadata_server
from inndata.gateway.server import storage_variables

# Only these are passed on, since nobody can list every variable that holds a secret.
_KEPT = (
    *("PATH", "LANG", "TZ", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPYCACHEPREFIX"),
    *("SYSTEMROOT", "WINDIR", "COMSPEC", "PATHEXT", "PROCESSOR_ARCHITECTURE"),
    *("HTTP_PROXY", "HTTPS_PROXY", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"),
)
_HOMES = ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "CLOUDSDK_CONFIG")
_NOWHERE = "127.0.0.1:1"


def home_variables(home: Path) -> dict[str, str]:
    return dict.fromkeys(_HOMES, str(home))


def isolated_environment(home: Path, metadata_host: str) -> dict[str, str]:
    """Return a script's variables. `home` must be empty, since libraries look for credentials there."""
    packages = sys.path if sys.flags.safe_path else sys.path[1:]  # some may lie under the real home
    return {
        **{name: value for name, value in os.environ.items() if name.upper() in _KEPT},
        **home_variables(home),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), f"127.0.0.1,{os.environ.get('NO_PROXY', 'localhost')}"),
        **dict.fromkeys(("GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"), metadata_host),
        **storage_variables(f"http://{_NOWHERE}"),
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, [*packages, str(PACKAGE.parent)])),
        "GOOGLE_CLOUD_PROJECT": metadata_server.PROJECT,
        "PUBSUB_EMULATOR_HOST": _NOWHERE,
    }
