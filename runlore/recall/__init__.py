"""Decides whether the evidence proves an entry of the catalog.

To recall, start at `memory`. `candidates` finds the entries that may fit, `proof` tests each with
`conditions`, and `ranking` picks the one to serve.

To learn, start at `signatures`. It derives a new entry's signature from the signals that
`selection` chooses, and `trials` tests that before it is proposed.
"""
