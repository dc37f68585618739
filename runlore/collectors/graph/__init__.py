"""Follows an incident from its alert to its root. The Kubernetes API alone is enough.

Start at `walk`. It moves along the edges of `graph`, which come from `addresses`, selectors and
`telemetry`, and asks three questions of each workload:

- Can it run and be reached? `workloads` and `services` compare its specs with what they must fit,
  with `placement`, `claims`, `quotas` and `components`. For a custom resource, `owned` asks.
- Does it behave as it did before? `behaviour` compares its logs with their past, and `traffic`
  its calls.
- What happened just before the onset? `suspects` asks `changes` and `newcomers`.

`preflight/fit` runs the comparisons of specs too, on a cluster as a change would leave it.
"""
