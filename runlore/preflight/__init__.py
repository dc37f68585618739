"""Rates how risky a change is, by how it fits the cluster, the team's history and its rules.

Start at `service`. `changes` reads a change, `fit` compares its manifests with the cluster,
`recording` keeps the history, and `rating` answers from that.
"""
