"""A complete list becomes change sets, which have only the rows that differ from the table.

It takes two steps. *Sifting* streams the table past the list and drops the rows that are equal on
both sides, which is nearly all the work. It may let a row through that agrees after all, but never
drops one that differs. *Comparing* then looks closely at what is left.

    terms, scope       what the options say about one table's list
    sifting            what a list must provide
    files, names       a list from sheets
    lines              a shortcut for a list that is one large text file
    tables, transfer   a list from another database
    compare            the rows to add and to change
    missing            the stored rows that the list lacks
    guards             why the plan for some lists must not be written
"""
