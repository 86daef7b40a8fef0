package firstfaultprocessor

import (
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"firstfault/processor/internal/firstfaultv1"
)

const (
	eventName   = "firstfault.incident"
	incidentKey = "firstfault.incident.id"
)

// A suspect is listed first, so that an instance with both roles in one incident is stamped as the suspect.
var roles = []struct {
	role firstfaultv1.Member_Role
	name string
}{
	{firstfaultv1.Member_ROLE_SUSPECT, "suspect"},
	{firstfaultv1.Member_ROLE_AFFECTED, "affected"},
}

// An identity is a pod within its namespace, or any other instance within its service.
type identity struct {
	pod      bool
	within   string
	instance string
}

type verdict struct {
	incident *firstfaultv1.Incident
	role     string
}

// verdicts is one message from the sidecar, indexed by instance. It does not change once made.
type verdicts struct {
	of      map[identity][]verdict
	expires time.Time
}

func newVerdicts(incidents []*firstfaultv1.Incident, expires time.Time) *verdicts {
	of := map[identity][]verdict{}
	for _, known := range roles {
		for _, incident := range incidents {
			for _, member := range incident.GetMembers() {
				if member.GetRole() != known.role || member.GetInstance() == "" {
					continue
				}
				for _, id := range []identity{
					{pod: true, within: member.GetNamespace(), instance: member.GetInstance()},
					{within: member.GetService(), instance: member.GetInstance()},
				} {
					of[id] = append(of[id], verdict{incident, known.name})
				}
			}
		}
	}
	return &verdicts{of: of, expires: expires}
}

// identify follows the rule on Member in incidents.proto. An empty attribute counts as absent.
func identify(resource pcommon.Resource) identity {
	first := func(keys ...string) string {
		for _, key := range keys {
			if value, ok := resource.Attributes().Get(key); ok && value.AsString() != "" {
				return value.AsString()
			}
		}
		return ""
	}
	if pod := first("k8s.pod.name"); pod != "" {
		return identity{pod: true, within: first("k8s.namespace.name"), instance: pod}
	}
	return identity{within: first("service.name"), instance: first("service.instance.id", "host.name", "service.name")}
}

// stamp gives each span one event for every open incident that its instance is part of.
func (v *verdicts) stamp(traces ptrace.Traces, now time.Time) {
	if v == nil || len(v.of) == 0 || !now.Before(v.expires) {
		return
	}
	for _, resource := range traces.ResourceSpans().All() {
		for _, verdict := range v.of[identify(resource.Resource())] {
			for _, scope := range resource.ScopeSpans().All() {
				for _, span := range scope.Spans().All() {
					verdict.stamp(span)
				}
			}
		}
	}
}

func (v verdict) stamp(span ptrace.Span) {
	for _, event := range span.Events().All() {
		if event.Name() != eventName {
			continue
		}
		if id, ok := event.Attributes().Get(incidentKey); ok && id.Str() == v.incident.GetId() {
			return
		}
	}
	event := span.Events().AppendEmpty()
	event.SetName(eventName)
	// Trace viewers draw an event on its span's bar, and the present is already past the end of that.
	event.SetTimestamp(span.EndTimestamp())
	attributes := event.Attributes()
	attributes.EnsureCapacity(5)
	attributes.PutStr(incidentKey, v.incident.GetId())
	attributes.PutStr("firstfault.role", v.role)
	attributes.PutStr("firstfault.suspect", v.incident.GetSuspect())
	attributes.PutStr("firstfault.kind", v.incident.GetKind())
	attributes.PutStr("firstfault.link", v.incident.GetLink())
}
