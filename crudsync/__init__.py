"""Apply change spreadsheets to a database, in one transaction.

result = crudsync.apply("changes.xlsx", "postgresql://host/shop", dry_run=True)
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crudsync.api.apply import apply as apply
    from crudsync.api.demo import demo as demo
    from crudsync.api.export import export as export
    from crudsync.api.history import history as history
    from crudsync.api.history import init as init
    from crudsync.api.merge import merge as merge
    from crudsync.api.sync import diff as diff
    from crudsync.api.sync import sync as sync
    from crudsync.api.undo import undo as undo
    from crudsync.errors import CrudsyncError as CrudsyncError
    from crudsync.errors import InputError as InputError
    from crudsync.errors import NoFilesError as NoFilesError
    from crudsync.errors import UnavailableError as UnavailableError
    from crudsync.errors import UnknownOutcomeError as UnknownOutcomeError
    from crudsync.model.results import Action as Action
    from crudsync.model.results import Outcome as Outcome
    from crudsync.model.results import Result as Result
    from crudsync.model.results import Row as Row
    from crudsync.model.results import Status as Status

__version__ = "0.1.0"

# Each name is imported on first use, so that --help does not wait for the engine.
_MODULES = {
    "api.apply": ["apply"],
    "api.demo": ["demo"],
    "api.export": ["export"],
    "api.history": ["history", "init"],
    "api.merge": ["merge"],
    "api.sync": ["diff", "sync"],
    "api.undo": ["undo"],
    "errors": [
        "CrudsyncError",
        "InputError",
        "NoFilesError",
        "UnavailableError",
        "UnknownOutcomeError",
    ],
    "model.results": ["Action", "Outcome", "Result", "Row", "Status"],
}

if not TYPE_CHECKING:
    __all__ = [name for names in _MODULES.values() for name in names]

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"crudsync.{module}"), name)
        raise AttributeError(f"module 'crudsync' has no attribute {name!r}")
