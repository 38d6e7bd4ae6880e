"""The rights on the journal's tables that each kind of login needs, for `init --sql` to print."""

from crudsync.journal.store import Journal

_APPLIER = {
    "version": "SELECT",
    "runs": "SELECT, INSERT",
    "sheets": "SELECT, INSERT",
    "marks": "SELECT, INSERT",
    "changes": "INSERT",
}
_READ_BACK = {"version": "SELECT, UPDATE", "changes": "SELECT, INSERT"}
_READER = {"changes": "SELECT"}
_ERASER = {"runs": "UPDATE", "marks": "DELETE", "changes": "DELETE"}


def grants_as_comments(journal: Journal) -> str:
    """SQL comments, in which a DBA replaces the names of the roles."""
    if not journal.backend.is_server:
        return "-- This database has no grants. Whoever can read its file can read the journal.\n"

    def grants(rights: dict[str, str], role: str) -> list[str]:
        return [f"GRANT {rights[name]} ON {journal.table(name)} TO {role};" for name in rights]

    if journal.backend.reads_journal_back:
        lines = ["For logins that apply. On this database they can read every journalled value."]
        lines += grants(_APPLIER | _READ_BACK, "appliers")
    else:
        lines = ["For logins that apply. These grants show them no journalled value."]
        lines += grants(_APPLIER, "appliers")
    lines += [
        "",
        "For logins that run history and undo, besides those above. This shows them the old and",
        "new values of every table, past any row security.",
        *grants(_READER, "readers"),
        "",
        "For those of them that also run history --forget and --prune.",
        *grants(_ERASER, "readers"),
    ]
    return "".join(f"-- {line}".rstrip() + "\n" for line in "\n".join(lines).splitlines())
