# The Kubernetes events that tell of trouble. An event takes the first entry with its reason, whose `has` is in its
# message and whose `of` is its object's kind. It is a fault when there are `enough` within a few minutes, and they have
# come for `lasting` seconds. Fewer are everyday events while pods start and stop.
- {reasons: [BackOff, Failed], has: pull, says: a failure to pull its image, enough: 3, lasting: 60}
- {reasons: [InspectFailed, ErrImageNeverPull], says: an image that cannot be used, enough: 3, lasting: 60}
- {reasons: [BackOff], says: a back-off from restarting a container that failed, enough: 3, lasting: 60}
- {reasons: [Failed, FailedCreatePodSandBox], says: a failure to start a container, enough: 3, lasting: 60}
- {reasons: [Unhealthy], has: liveness, says: a failed liveness probe, enough: 4, lasting: 60}
- {reasons: [Unhealthy], has: readiness, says: a failed readiness probe, enough: 6, lasting: 180}
# An autoscaler takes a few minutes to add a node, and a volume as long to move.
- {reasons: [FailedScheduling], says: that no node has room for it, enough: 2, lasting: 280}
- {reasons: [FailedMount, FailedAttachVolume], says: a failure to mount a volume, enough: 2, lasting: 280}
- {reasons: [Evicted], has: memory, says: an eviction for lack of memory, evidence: memory_events}
- {reasons: [Evicted], says: an eviction}
- {reasons: [SystemOOM], of: Node, says: that it ran out of memory, evidence: memory_events}
# The node problem detector reports this even if only one container passed its own limit.
- {reasons: [OOMKilling], of: Node, says: a process killed for lack of memory, evidence: memory_events, enough: 3}
- {reasons: [OOMKilling, OOMKilled], says: a container killed for lack of memory, evidence: memory_events, enough: 2}
- {reasons: [NodeHasInsufficientMemory], of: Node, says: memory pressure, evidence: memory_events}
