package firstfaultprocessor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"firstfault/processor/internal/firstfaultv1"
)

const (
	suspect  = firstfaultv1.Member_ROLE_SUSPECT
	affected = firstfaultv1.Member_ROLE_AFFECTED
)

type attributes = map[string]any

var paymentPod = attributes{"k8s.pod.name": "payment-1", "k8s.namespace.name": "shop"}

func incident(id string) *firstfaultv1.Incident {
	return &firstfaultv1.Incident{
		Id: id, Kind: "cpu", Severity: "critical", Suspect: "payment-1", Link: "http://localhost:9464/#" + id,
		Members: []*firstfaultv1.Member{
			{Role: affected, Instance: "payment-1", Service: "payment", Namespace: "shop"},
			{Role: suspect, Instance: "payment-1", Service: "payment", Namespace: "shop"},
			{Role: affected, Instance: "host-a", Service: "checkout"},
			{Role: affected, Instance: "cart", Service: "cart"},
			{Role: affected, Instance: "7", Service: "queue"},
			{Instance: "search", Service: "search"},
			{Role: affected},
		},
	}
}

func oneSpan(resource attributes) (ptrace.Traces, ptrace.Span) {
	traces := ptrace.NewTraces()
	spans := traces.ResourceSpans().AppendEmpty()
	if err := spans.Resource().Attributes().FromRaw(resource); err != nil {
		panic(err)
	}
	span := spans.ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetEndTimestamp(42)
	return traces, span
}

func eventValues(span ptrace.Span, key string) (values []string) {
	for _, event := range span.Events().All() {
		if value, ok := event.Attributes().Get(key); ok {
			values = append(values, value.Str())
		}
	}
	return values
}

func TestWhichResourcesMatch(t *testing.T) {
	now := time.Now()
	open := newVerdicts([]*firstfaultv1.Incident{incident("a")}, now.Add(time.Minute))
	for name, c := range map[string]struct {
		resource attributes
		roles    []string
	}{
		"a pod":                    {paymentPod, []string{"suspect"}},
		"another namespace":        {attributes{"k8s.pod.name": "payment-1", "k8s.namespace.name": "test"}, nil},
		"a sibling":                {attributes{"k8s.pod.name": "payment-2", "k8s.namespace.name": "shop"}, nil},
		"the pod before all else":  {attributes{"k8s.pod.name": "cart-1", "service.name": "cart"}, nil},
		"an instance id":           {attributes{"service.name": "payment", "service.instance.id": "payment-1"}, []string{"suspect"}},
		"a numeric instance id":    {attributes{"service.name": "queue", "service.instance.id": 7}, []string{"affected"}},
		"a host":                   {attributes{"service.name": "checkout", "host.name": "host-a"}, []string{"affected"}},
		"an empty id, then a host": {attributes{"service.name": "checkout", "service.instance.id": "", "host.name": "host-a"}, []string{"affected"}},
		"the id before the host":   {attributes{"service.name": "checkout", "service.instance.id": "b", "host.name": "host-a"}, nil},
		"a neighbour on the host":  {attributes{"service.name": "email", "host.name": "host-a"}, nil},
		"a service alone":          {attributes{"service.name": "cart"}, []string{"affected"}},
		"a member with no role":    {attributes{"service.name": "search"}, nil},
		"no attributes":            {attributes{}, nil},
	} {
		traces, span := oneSpan(c.resource)
		open.stamp(traces, now)
		require.Equal(t, c.roles, eventValues(span, "firstfault.role"), name)
	}
}

func TestASpanIsStampedOncePerIncident(t *testing.T) {
	now := time.Now()
	traces, span := oneSpan(paymentPod)
	span.Events().AppendEmpty().SetName("exception")
	newVerdicts([]*firstfaultv1.Incident{incident("a")}, now.Add(time.Minute)).stamp(traces, now)
	newVerdicts([]*firstfaultv1.Incident{incident("a"), incident("b")}, now.Add(time.Minute)).stamp(traces, now)
	require.Equal(t, []string{"a", "b"}, eventValues(span, "firstfault.incident.id"))
	require.Equal(t, "exception", span.Events().At(0).Name())
}

// passed sends one of the suspect's spans through the processor, and returns it as the backend holds it.
func passed(t *testing.T, p *pipelines) ptrace.Span {
	traces, _ := oneSpan(paymentPod)
	require.NoError(t, p.traces.ConsumeTraces(t.Context(), traces))
	all := p.backend.traces.AllTraces()
	return all[len(all)-1].ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0)
}

func opened(ttl uint32) *firstfaultv1.OpenIncidents {
	return &firstfaultv1.OpenIncidents{Incidents: []*firstfaultv1.Incident{incident("a")}, TtlSeconds: ttl}
}

func TestSpansAreStampedWhileAnIncidentIsOpen(t *testing.T) {
	t.Parallel()
	sidecar := newFakeSidecar(t).serve(t)
	p := startPipelines(t, sidecar.config())
	require.True(t, p.traces.Capabilities().MutatesData)
	require.Zero(t, passed(t, p).Events().Len())

	sidecar.incidents <- opened(600)
	eventually(t, "stamping starts", func() bool { return passed(t, p).Events().Len() == 1 })
	event := passed(t, p).Events().At(0)
	require.Equal(t, "firstfault.incident", event.Name())
	require.EqualValues(t, 42, event.Timestamp())
	require.Equal(t, attributes{
		"firstfault.incident.id": "a", "firstfault.role": "suspect", "firstfault.suspect": "payment-1",
		"firstfault.kind": "cpu", "firstfault.link": "http://localhost:9464/#a", "firstfault.severity": "critical",
	}, event.Attributes().AsRaw())

	sidecar.incidents <- &firstfaultv1.OpenIncidents{TtlSeconds: 600}
	eventually(t, "stamping stops", func() bool { return passed(t, p).Events().Len() == 0 })

	p.shutdown(t)
	require.Equal(t, p.backend.traces.SpanCount(), sidecar.traces.SpanCount())
	for _, copied := range sidecar.traces.AllTraces() {
		require.Zero(t, copied.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0).Events().Len())
	}
}

func TestVerdictsExpireAndReturnWithTheSidecar(t *testing.T) {
	t.Parallel()
	sidecar := newFakeSidecar(t).serve(t)
	p := startPipelines(t, sidecar.config())
	heard := time.Now()
	sidecar.incidents <- opened(2)
	eventually(t, "stamping starts", func() bool { return passed(t, p).Events().Len() == 1 })

	sidecar.server.Stop()
	eventually(t, "the verdict expires", func() bool { return passed(t, p).Events().Len() == 0 })
	require.GreaterOrEqual(t, time.Since(heard), 2*time.Second)

	sidecar.serve(t).incidents <- opened(600)
	eventually(t, "stamping resumes", func() bool { return passed(t, p).Events().Len() == 1 })
}

func TestWithoutCopyingSpansAreStillStamped(t *testing.T) {
	t.Parallel()
	sidecar := newFakeSidecar(t).serve(t)
	cfg := sidecar.config()
	cfg.Copy = false
	p := startPipelines(t, cfg)
	sidecar.incidents <- opened(600)
	eventually(t, "stamping starts", func() bool { return passed(t, p).Events().Len() == 1 })
	p.shutdown(t)
	require.Zero(t, sidecar.traces.SpanCount())
}
