"""The packages that scripts often need and the image lacks, by the name that is imported."""

from inndata.contract import names

# Each version is the newest that pip can install beside the image's own pins, which may not be the latest.
KNOWN_PACKAGES = {
    "altinn": ("ssb-altinn-python", "0.4.22"),
    "bs4": ("beautifulsoup4", "4.15.0"),
    "dapla_metadata": ("dapla-toolbelt-metadata", "0.15.0"),
    "dapla_pseudo": ("dapla-toolbelt-pseudo", "6.2.0"),
    "docx": ("python-docx", "1.2.0"),
    "fagfunksjoner": ("ssb-fagfunksjoner", "1.1.4"),
    "geopandas": ("geopandas", "1.2.1"),
    "klass": ("ssb-klass-python", "1.0.8"),
    "pandera": ("pandera", "0.37.1"),
    "PIL": ("pillow", "13.0.0"),
    "pydantic": ("pydantic", "2.14.4"),
    "pypdf": ("pypdf", "7.4.2"),
    "scipy": ("scipy", "1.18.1"),
    "sklearn": ("scikit-learn", "1.10.0"),
    "xmltodict": ("xmltodict", "1.1.1"),
}


def how_to_add_known(module: str) -> str | None:
    """Return a remedy with the exact line for `packages`, or None if the module is not a known one."""
    if module not in KNOWN_PACKAGES:
        return None
    package, version = KNOWN_PACKAGES[module]
    imports = "" if package == module else f", imports: [{module}]"
    line = f"- {{name: {package}, version: {version}{imports}}}"
    remedy = f"Add this line under `packages` in {names.SETTINGS_FILE}: `{line}`."
    if module == "dapla_pseudo":
        remedy += " It also needs the address of its service, as `PSEUDO_SERVICE_URL` under `variables`."
    return remedy
