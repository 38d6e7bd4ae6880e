"""Foreign keys that are given by name, as in category_id.name."""

from collections.abc import Iterable

from crudsync.db.catalog import nearest
from crudsync.db.plan.constraints import Constraints, Obstacle
from crudsync.db.plan.facts import Facts
from crudsync.db.plan.records import Later
from crudsync.db.plan.state import Members
from crudsync.db.requests import Naming, Requests, shown
from crudsync.db.schema import Record
from crudsync.model.values import BLANK, UNKNOWN
from crudsync.wording import counted

_MOST_SUGGESTIONS = 50
_MOST_CANDIDATES = 5000


class Names:
    def __init__(self, facts: Facts, constraints: Constraints) -> None:
        self._facts = facts
        self._constraints = constraints
        self._members: dict[Naming, Members] = {}
        self._candidates: dict[Naming, list[str]] = {}
        self._suggested: dict[tuple[Naming, object], str | None] = {}
        for requests in facts.everything:
            for naming in requests.names.values():
                if naming not in self._members:
                    parent, at = naming.parent, (naming.position,)
                    rows = facts.rows(parent, at, facts.domain(parent, at), lock=False)
                    state = constraints.state(parent)
                    self._members[naming] = Members(rows, state)
                    state.watchers.append(self._members[naming])

    def resolve(
        self, requests: Requests, record: Record, positions: Iterable[int]
    ) -> Record | Obstacle | None:
        """The cells with keys in place of these names. None if those are not known yet."""
        cells = list(record)
        known = True
        for at in positions:
            naming = requests.names[at]
            if cells[at] in (None, BLANK, UNKNOWN):
                continue
            parent = naming.parent
            token = self._facts.domain(parent, (naming.position,)).token((cells[at],))
            if (rows := self._members[naming].rows(token)) is None:
                known = False
            elif len(rows) != 1:
                named = f"{parent.columns[naming.position].name} {shown(cells[at])}"
                found = f"{counted(len(rows), 'row')} of {parent.label} have" if rows else None
                message = f"{found or f'No row of {parent.label} has'} {named}."
                hint = None if rows else self._suggestion(naming, cells[at])
                return Obstacle(message, hint, (at,), parent)
            else:
                [(owner, row)] = rows.items()
                theirs = parent.position[naming.reference.parent_columns[0]]
                cells[at] = row[theirs]
                if cells[at] is UNKNOWN:
                    change = self._constraints.state(parent).last[owner]
                    while change.old and change.before:
                        change = change.before
                    cells[at] = Later(change, theirs)
        return tuple(cells) if known else None

    def _suggestion(self, naming: Naming, name: object) -> str | None:
        if (naming, name) not in self._suggested and len(self._suggested) < _MOST_SUGGESTIONS:
            parent, backend = naming.parent, self._facts.catalog.backend
            if naming not in self._candidates:
                rows = backend.select(parent, parent.at([naming.position]), limit=_MOST_CANDIDATES)
                added = (change.new for change in self._constraints.state(parent).last.values())
                rows += [(row[naming.position],) for row in added if row]
                self._candidates[naming] = [each for (each,) in rows if isinstance(each, str)]
            close = nearest(str(name), self._candidates[naming])
            self._suggested[naming, name] = close and f"Did you mean {shown(close)}?"
        return self._suggested.get((naming, name))
