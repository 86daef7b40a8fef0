package firstfaultprocessor

import (
	"encoding/json"
	"net/url"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"firstfault/processor/internal/firstfaultv1"
)

// A vector is an entry of testdata/identities.json, which tests/conventions/test_identities.py also reads.
type vector struct {
	Case     string
	Resource map[string]any
	Member   *firstfaultv1.Member
}

func readVectors(t *testing.T) (vectors []vector) {
	file, err := os.Open("testdata/identities.json")
	require.NoError(t, err)
	defer file.Close()
	decoder := json.NewDecoder(file)
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&vectors))
	require.NotEmpty(t, vectors)
	for _, each := range vectors {
		for key, value := range each.Resource {
			each.Resource[key] = raw(t, value)
		}
	}
	return vectors
}

func raw(t *testing.T, value any) any {
	switch value := value.(type) {
	case json.Number:
		if whole, err := value.Int64(); err == nil {
			return whole
		}
		number, err := value.Float64()
		require.NoError(t, err)
		return number
	case map[string]any:
		if data, ok := value["bytes"].(string); ok {
			return []byte(data)
		}
		if escaped, ok := value["escaped"].(string); ok {
			unescaped, err := url.PathUnescape(escaped)
			require.NoError(t, err)
			return unescaped
		}
	}
	return value
}

func stampedBy(resource attributes, members ...*firstfaultv1.Member) ptrace.Span {
	now := time.Now()
	traces, span := oneSpan(resource)
	newVerdicts([]*firstfaultv1.Incident{{Id: "a", Members: members}}, now.Add(time.Minute)).stamp(traces, now)
	return span
}

func TestEachMemberStampsItsOwnResourcesAndNoOthers(t *testing.T) {
	vectors := readVectors(t)
	for _, named := range vectors {
		member := named.Member
		if member == nil {
			continue
		}
		member.Role = suspect
		for _, sender := range vectors {
			same := sender.Member.GetInstance() == member.Instance && sender.Member.GetScope() == member.Scope &&
				sender.Member.GetService() == member.Service
			stamped := stampedBy(sender.Resource, member).Events().Len() == 1
			require.Equal(t, same, stamped, "the member of %q and the resource of %q", named.Case, sender.Case)
		}
	}
}

func TestASidecarThatSendsNoScopeStillStamps(t *testing.T) {
	for _, each := range readVectors(t) {
		if member := each.Member; member != nil {
			member.Role, member.Scope = suspect, ""
			require.Equal(t, 1, stampedBy(each.Resource, member).Events().Len(), each.Case)
		}
	}
}

func TestAMaskedPartOfANameMatchesAnyText(t *testing.T) {
	members := []*firstfaultv1.Member{
		{Role: suspect, Instance: "<*>@host.example.com", Service: "tasks", Scope: "arn:<*>:cluster/<*>d///"},
		{Role: affected, Instance: "beat@host.example.com", Service: "tasks"},
		{Role: affected, Instance: "a", Service: "ab<*>ba"},
	}
	const cluster = "arn:1234:cluster/prod"
	for _, c := range []struct {
		service, id, cluster string
		roles                []string
	}{
		{"tasks", "celery@host.example.com", cluster, []string{"suspect"}},
		{"tasks", "beat@host.example.com", cluster, []string{"affected"}},
		{"tasks", "celery@hostxexample.com", cluster, nil},
		{"tasks", "celery@host.example.com.au", cluster, nil},
		{"tasks", "celery@host.example.com", "arn:1234:cluster/test", nil},
		{"mail", "celery@host.example.com", cluster, nil},
		{"abba", "a", "", []string{"affected"}},
		{"aba", "a", "", nil},
	} {
		resource := attributes{"service.name": c.service, "service.instance.id": c.id, "k8s.cluster.name": c.cluster}
		require.Equal(t, c.roles, eventValues(stampedBy(resource, members...), "firstfault.role"), c)
	}
}

func TestAPodIsStampedInItsOwnEnvironmentAlone(t *testing.T) {
	for scope, stamped := range map[string]int{"/shop": 1, "prod//shop": 1, "staging//shop": 0} {
		resource := attributes{"k8s.pod.name": "pay-0", "k8s.namespace.name": "shop", "deployment.environment": "prod"}
		member := &firstfaultv1.Member{Role: suspect, Instance: "pay-0", Namespace: "shop", Scope: scope}
		require.Equal(t, stamped, stampedBy(resource, member).Events().Len(), scope)
	}
}
