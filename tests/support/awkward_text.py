"""Text that a client, a code page or a parser might take for something else."""

PIECES = [
    *("'", "''", '"', "`", "]", "[", "\\", "\\'", "\\\\", "\\n", "%", "%s", "?", "{}", "{0}", ";"),
    *("$(PATH)", "$", "(", "$$", "$crudsync$", ":DBNAME", ":'USER'", "--", "/*", "*/", "#", "@x"),
    *("\nGO\n", "\ngo 2\n", "\n/\n", "\n\\q\n", "\n\\.\n", "\n.quit\n", "\n:exit\n", "//"),
    *("\nDELIMITER x\n", "\r\n", "\r", "\n", "\\\n", "\t", "\x1a", "\x1b[2J", "\x7f", "\x85"),
    *("\xa0", "\u2028", "\ufeff", " ", "a", "A", "é", "e\u0301", "ß", "表", "ソ", "日", "🙂"),
    *("\U0010ffff", "NULL", "|"),
]


def awkward(rng, most=6):
    return f"<{''.join(rng.choices(PIECES, k=rng.randint(1, most)))}>"
