"""From an address as a DBA types it to the string that an ODBC driver wants."""

import platform
import re
import sys
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from crudsync.databases.address import Address, parse_settings
from crudsync.databases.mssql.messages import messages
from crudsync.errors import CrudsyncError, InputError, UnavailableError
from crudsync.libraries import library_error
from crudsync.process import owns_process

# An ODBC driver ignores names that it does not know: with Initial Catalog it lands in master.
_ODBC_NAMES = {
    **dict.fromkeys(("server", "datasource", "address", "addr", "networkaddress"), "Server"),
    **dict.fromkeys(("database", "initialcatalog"), "Database"),
    **dict.fromkeys(("uid", "userid", "user", "username"), "UID"),
    **dict.fromkeys(("pwd", "password"), "PWD"),
    **dict.fromkeys(("trustedconnection", "integratedsecurity"), "Trusted_Connection"),
    **dict.fromkeys(("app", "applicationname"), "APP"),
    **dict.fromkeys(("wsid", "workstationid"), "WSID"),
    **dict.fromkeys(("timeout", "connecttimeout", "connectiontimeout"), "Timeout"),
    **dict.fromkeys(("language", "currentlanguage"), "Language"),
    "failoverpartner": "Failover_Partner",
    **{
        name.lower(): name
        for name in (
            *("Driver", "DSN", "Encrypt", "TrustServerCertificate", "MultiSubnetFailover"),
            *("Authentication", "ApplicationIntent", "HostNameInCertificate", "Port"),
            "FileDSN",
        )
    },
}
_YES_OR_NO = ("Trusted_Connection", "Encrypt", "TrustServerCertificate", "MultiSubnetFailover")
_AS_YES_OR_NO = {"true": "yes", "sspi": "yes", "false": "no"}
_ONLY_FOR_DOT_NET = {
    *("provider", "persistsecurityinfo", "pooling", "minpoolsize", "maxpoolsize", "commandtimeout")
}
# With MARS, the server rolls back a transaction at the end of the batch that began it.
_MARS = {"marsconnection", "multipleactiveresultsets"}
_BUILT_INTO_WINDOWS = "sql server"
_REFUSED = {911, 916, 4060, 18452, 18456, 18470, 18486, 18487, 18488, 40532, 40615}
# Untrusted, for another name, or expired. Windows words these in its own language.
_BAD_CERTIFICATE = {-2146893019, -2146893022, -2146893016}


def connect(address: Address) -> Any:
    """Opens a pyodbc connection in autocommit mode."""
    try:
        import pyodbc

        if owns_process():
            pyodbc.pooling = False  # So that closing a connection really ends its session.
        installed = pyodbc.drivers()  # This starts the driver manager, which can fail too.
    except (ImportError, RuntimeError) as error:
        refusal = library_error(error, "Connecting to SQL Server", module="pyodbc")
        if "libodbc" not in str(error):
            raise refusal from None
        hint = "It needs unixODBC: `apt install unixodbc` or `brew install unixodbc`."
        raise InputError(refusal.message, hint) from None
    settings = odbc_settings(address, installed)
    timeout = settings.pop("Timeout", "")
    seconds = int(timeout) if timeout.isdigit() else 30
    try:
        return pyodbc.connect(odbc_string(settings), autocommit=True, timeout=seconds)
    except pyodbc.Error as error:
        raise why_not(error, Address("mssql", settings=settings)) from None


def why_not(error: Exception, address: Address) -> CrudsyncError:
    """Explains a failed connection. Only what trying again may cure counts as unavailable."""
    state = str(error.args[0])
    reported = messages(error)
    message = f"Cannot connect to SQL Server: {address.scrub(reported[0].text)}"
    numbers = {part.number for part in reported}
    if "certificate" in message.lower() or numbers & _BAD_CERTIFICATE:
        return InputError(
            message,
            "Install the server's certificate on this computer or, if you trust the network,"
            " add TrustServerCertificate=yes to --db.",
        )
    if state.startswith("IM0") or "Can't open lib" in message:
        return InputError(message, "Leave Driver out of --db to use the newest that is installed.")
    refused = state in ("28000", "FA004") or numbers & _REFUSED
    if refused or "Invalid value specified" in message:
        return InputError(message, "Check the login, the database and the settings in --db.")
    return UnavailableError(message)


def odbc_settings(address: Address, installed: Sequence[str]) -> dict[str, str]:
    """The settings to connect with, in ODBC's terms, with a driver chosen if none is named."""
    given = dict(address.settings)
    given |= parse_settings(given.pop("odbc_connect", ""))
    settings = _from_url(address)
    if address.host and address.driver and not (address.port or address.database or given):
        settings["DSN"] = settings.pop("Server")  # SQLAlchemy's form for a data source name.
    settings |= _in_odbc_terms(given)
    if "Port" in settings and "Server" in settings and "," not in settings["Server"]:
        settings["Server"] += f",{settings.pop('Port')}"  # Microsoft's drivers ignore Port.
    if "Authentication" in settings:
        method = settings["Authentication"].replace(" ", "")
        settings["Authentication"] = method.replace("ManagedIdentity", "Msi")
    elif address.host and "UID" not in settings and "DSN" not in settings:
        settings.setdefault("Trusted_Connection", "yes")
    if "DSN" in settings or "FileDSN" in settings:
        settings["MARS_Connection"] = "no"  # The data source may have it on.
    else:
        driver = settings.pop("Driver", "")
        if driver.strip("{}").lower() in ("", _BUILT_INTO_WINDOWS):
            driver = newest_driver(installed)
            if driver in installed and driver < "ODBC Driver 18" and _packaged_driver():
                settings.setdefault("Encrypt", "yes")  # As the driver that is passed over would.
        settings = {"Driver": driver, **settings}
        if "tds" in driver.lower():
            settings = _for_freetds(settings)
    settings.setdefault("APP", "crudsync")
    return settings


def _from_url(address: Address) -> dict[str, str]:
    server = address.host
    if server and address.port:
        server += f",{address.port}"
    parts = {
        "Server": server,
        "Database": address.database,
        "UID": address.user,
        "PWD": address.password,
    }
    return {name: value for name, value in parts.items() if value}


def _in_odbc_terms(given: Mapping[str, str]) -> dict[str, str]:
    """Translates ADO.NET's names and values, and drops the settings that must not be sent."""
    settings = {}
    for name, value in given.items():
        folded = re.sub(r"[ _]", "", name.lower())
        if folded in _ONLY_FOR_DOT_NET or folded in _MARS:
            continue
        name = _ODBC_NAMES.get(folded, name)
        if name in _YES_OR_NO:
            value = _AS_YES_OR_NO.get(value.lower(), value)
        settings[name] = value
    return settings


def _for_freetds(settings: dict[str, str]) -> dict[str, str]:
    """Translates Microsoft's settings. FreeTDS ignores them, and would connect less safely."""
    if settings.pop("Authentication", "SqlPassword").lower() != "sqlpassword":
        raise InputError("FreeTDS cannot sign in with Microsoft Entra.", how_to_get_a_driver())
    encrypt = settings.pop("Encrypt", "no").lower()
    trusting = settings.pop("TrustServerCertificate", "no").lower() == "yes"
    if encrypt == "strict" or (encrypt in ("yes", "mandatory") and not trusting):
        raise InputError(
            "FreeTDS cannot be told in --db to check the server's certificate.",
            "Use Microsoft's Driver 18 or, if you trust the network, add"
            " TrustServerCertificate=yes.",
        )
    if encrypt in ("yes", "mandatory"):
        settings.setdefault("Encryption", "require")
    if "Server" in settings:
        host, _, port = re.sub("(?i)^tcp:", "", settings["Server"]).partition(",")
        settings["Server"] = host
        if port:  # As with Microsoft's drivers, a port wins over an instance's name.
            settings["Server"] = host.partition("\\")[0]
            settings["Port"] = port.strip()
    settings.setdefault("ClientCharset", "UTF-8")
    return settings


def newest_driver(installed: Sequence[str]) -> str:
    """The name or path of the best ODBC driver for SQL Server on this computer."""
    microsoft = [name for name in installed if re.match(r"ODBC Driver \d\d\S* for SQL", name)]
    if microsoft:
        return max(microsoft)
    others = [name for name in ("SQL Server Native Client 11.0", "FreeTDS") if name in installed]
    # FreeTDS comes last, as it does not check the server's certificate.
    for driver in (_packaged_driver(), *others):
        if driver:
            return driver
    raise InputError(
        "No ODBC driver that crudsync can use for SQL Server is installed.", how_to_get_a_driver()
    )


def how_to_get_a_driver() -> str:
    """The hint for a missing or unsuitable ODBC driver."""
    install = "Install Microsoft's ODBC Driver 18 for SQL Server"
    if sys.platform == "win32":
        return f"{install}: winget install Microsoft.msodbcsql.18"
    return f'{install} or, in crudsync\'s folder, run: pip install ".[mssql]"'


def _packaged_driver() -> str | None:
    """Driver 18 from Microsoft's own wheel. Windows loads only drivers that are registered."""
    spec = find_spec("mssql_python_odbc")
    if not spec or not spec.origin or sys.platform == "win32":
        return None
    processor = {"aarch64": "arm64"}.get(platform.machine(), platform.machine())
    builds = sorted(Path(spec.origin).parent.glob(f"libs/**/{processor}/lib/libmsodbcsql*"))
    family = "debian" if Path("/etc/debian_version").exists() else "rhel"
    suitable = [path for path in builds if family in str(path)] or builds
    return str(suitable[0]) if suitable else None


def odbc_string(settings: Mapping[str, str]) -> str:
    """Joins settings into an ODBC connection string."""
    return ";".join(f"{name}={_quoted(value)}" for name, value in settings.items())


def _quoted(value: str) -> str:
    if re.search(r"[;{}=]|^\s|\s$", value):
        return "{" + value.replace("}", "}}") + "}"
    return value
