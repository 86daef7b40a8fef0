package firstfaultprocessor

import (
	"strings"
	"time"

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

type verdict struct {
	incident *firstfaultv1.Incident
	member   *firstfaultv1.Member
	role     string
}

// verdicts is one message from the sidecar, indexed by the names of instances. It does not change once made.
type verdicts struct {
	of      map[string][]verdict
	masked  []verdict // those whose instance's name has a wildcard
	expires time.Time
}

func newVerdicts(incidents []*firstfaultv1.Incident, expires time.Time) *verdicts {
	v := &verdicts{of: map[string][]verdict{}, expires: expires}
	for _, known := range roles {
		for _, incident := range incidents {
			for _, member := range incident.GetMembers() {
				name := member.GetInstance()
				if member.GetRole() != known.role || name == "" {
					continue
				}
				if each := (verdict{incident, member, known.name}); strings.Contains(name, wildcard) {
					v.masked = append(v.masked, each)
				} else {
					v.of[name] = append(v.of[name], each)
				}
			}
		}
	}
	return v
}

// stamp gives each span one event for every open incident that its instance is part of.
func (v *verdicts) stamp(traces ptrace.Traces, now time.Time) {
	if v == nil || len(v.of)+len(v.masked) == 0 || !now.Before(v.expires) {
		return
	}
	for _, resource := range traces.ResourceSpans().All() {
		if id, ok := identify(resource.Resource()); ok {
			// The first stamp of an incident stands, so a whole name wins over a masked one.
			stampMatching(resource, id, v.of[id.instance])
			stampMatching(resource, id, v.masked)
		}
	}
}

func stampMatching(resource ptrace.ResourceSpans, id identity, candidates []verdict) {
	for _, verdict := range candidates {
		if !id.is(verdict.member) {
			continue
		}
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				verdict.stamp(span)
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
	attributes.EnsureCapacity(6)
	attributes.PutStr(incidentKey, v.incident.GetId())
	attributes.PutStr("firstfault.role", v.role)
	attributes.PutStr("firstfault.suspect", v.incident.GetSuspect())
	attributes.PutStr("firstfault.kind", v.incident.GetKind())
	attributes.PutStr("firstfault.link", v.incident.GetLink())
	if severity := v.incident.GetSeverity(); severity != "" {
		attributes.PutStr("firstfault.severity", severity)
	}
}
