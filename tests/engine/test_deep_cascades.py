"""A cascade through a table that refers to itself costs the same at each level."""

import pytest

from crudsync.engine.plan.snapshot import DatabaseSnapshot

LEVELS = 12  # MySQL cascades through no more than 15.


@pytest.mark.only("sqlite", "mysql")
def test_text_keys_are_not_compared_again_at_each_level(db, monkeypatch):
    text = "varchar(9) COLLATE NOCASE" if db.dialect == "sqlite" else "varchar(9)"
    db.sql(
        f"CREATE TABLE t (id {text} PRIMARY KEY, up {text},"
        " FOREIGN KEY (up) REFERENCES t (id) ON DELETE CASCADE)"
    )
    chain = "".join(f", ('k{level}', 'K{level - 1}')" for level in range(1, LEVELS))
    db.sql(f"INSERT INTO t VALUES ('other', NULL), ('k0', NULL){chain}")
    before = db.rows("t")
    comparisons = []
    equivalents = DatabaseSnapshot.equivalents

    def counted(snapshot, columns, values):
        comparisons.append(values)
        return equivalents(snapshot, columns, values)

    monkeypatch.setattr(DatabaseSnapshot, "equivalents", counted)
    result = db.apply("Action,id | DELETE,K0", "t", cascade=True)
    assert (len(result.cascaded), db.rows("t")) == (LEVELS - 1, [("other", None)])
    assert 0 < len(comparisons) < LEVELS / 2
    assert db.undo(result.run).ok
    assert db.rows("t") == before
