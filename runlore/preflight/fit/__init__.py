"""Compares the manifests of a change with the cluster, which takes no history.

Start at `check`. `edits` reads the manifests, and `plan` lays them over the cluster. `misfits` runs
the comparisons of `collectors/graph` on the cluster as it is and as it would be, with those of
the other modules here, for which a diagnosis has events and logs. `untried` names what only the
running program can show.
"""
