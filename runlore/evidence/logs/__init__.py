"""Reduces a container's log to the few lines that say what is wrong.

1. `records` splits a log into records. `traces` keeps a stack trace together, and `lines` parses
   a record's first line with `timestamps`, `levels`, `fields` and `server_errors`.
2. `classify` picks the fault among the `complaints`, which are the warnings and errors grouped by
   their text. If the run has ended, `last_words` finds why.
3. For the walk, `comparison` finds how the end of a log differs from its past, in its kinds of
   line and in the `requests` that it reports.

The text that these produce is in users' signatures, so the same log must keep giving the same text.
"""
