"""The API for scripts and notebooks. Each name loads on first use, so importing this costs nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from inndata.contract.paths import product_path
    from inndata.data.archives.archive import convert_fixed_width
    from inndata.data.archives.reading import read_fixed_width
    from inndata.data.parquedit import ParquEdit
    from inndata.data.privacy.pseudonyms import depseudonymise, pseudonymise
    from inndata.data.series.reading import read_inndata
    from inndata.data.to_inndata.call import to_inndata
    from inndata.state.trigger import trigger_source_data_processing

__all__ = [
    "ParquEdit",
    "convert_fixed_width",
    "depseudonymise",
    "product_path",
    "pseudonymise",
    "read_fixed_width",
    "read_inndata",
    "to_inndata",
    "trigger_source_data_processing",
]

_HOMES = {
    "ParquEdit": "inndata.data.parquedit",
    "convert_fixed_width": "inndata.data.archives.archive",
    "depseudonymise": "inndata.data.privacy.pseudonyms",
    "product_path": "inndata.contract.paths",
    "pseudonymise": "inndata.data.privacy.pseudonyms",
    "read_fixed_width": "inndata.data.archives.reading",
    "read_inndata": "inndata.data.series.reading",
    "to_inndata": "inndata.data.to_inndata.call",
    "trigger_source_data_processing": "inndata.state.trigger",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"inndata has no {name!r}. It has: {', '.join(__all__)}")
    try:
        return getattr(import_module(_HOMES[name]), name)
    except ModuleNotFoundError as error:
        error.add_note(f"{name} needs Inndata's extra `all`. In a clone, run: pip install '.[all]'")
        raise


def __dir__() -> list[str]:
    return __all__
