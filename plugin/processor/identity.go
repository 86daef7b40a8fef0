package firstfaultprocessor

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"firstfault/processor/internal/firstfaultv1"
)

const (
	maxName   = 200 // characters
	resultKey = "firstfault.result"
	// The sidecar puts this in place of any part of a name that looks secret.
	wildcard = "<*>"
)

// What names a service that has no service.name of its own, best first.
var standIns = []string{
	"k8s.deployment.name", "k8s.statefulset.name", "k8s.daemonset.name", "k8s.cronjob.name", "k8s.job.name",
	"container.name", "process.executable.name",
}

// An identity is who sent a resource. A pod needs no service, and any other instance no namespace.
type identity struct {
	pod                                 bool
	instance, service, namespace, scope string
	// The sidecar puts this before the scope of a pod whose workload runs in several environments.
	environment string
}

// identify follows the sidecar's rules, to which testdata/identities.json holds both. It returns false for a node and
// for firstfault's own results, which are never stamped.
func identify(resource pcommon.Resource) (identity, bool) {
	first := func(keys ...string) string {
		for _, key := range keys {
			if value, ok := resource.Attributes().Get(key); ok {
				if name := text(value); name != "" {
					return name
				}
			}
		}
		return ""
	}
	if _, ours := resource.Attributes().Get(resultKey); ours {
		return identity{}, false
	}
	namespace := first("k8s.namespace.name")
	scope := first("k8s.cluster.name") + "/" + namespace
	environment := first("deployment.environment.name", "deployment.environment")
	if pod := first("k8s.pod.name"); pod != "" {
		return identity{pod: true, instance: pod, namespace: namespace, scope: scope, environment: environment}, true
	}
	service := first("service.name")
	if service == "" || strings.HasPrefix(service, "unknown_service") {
		service = cmp.Or(first(standIns...), service)
	}
	scope += "/" + environment + "/" + first("service.namespace")
	instance := cmp.Or(first("service.instance.id", "host.name"), service)
	return identity{instance: instance, service: service, scope: scope}, service != ""
}

// is follows the rule on Member in incidents.proto.
func (id identity) is(member *firstfaultv1.Member) bool {
	if !like(id.instance, member.GetInstance()) || !id.isIn(member.GetScope()) {
		return false
	}
	if id.pod {
		return like(id.namespace, member.GetNamespace())
	}
	return like(id.service, member.GetService())
}

func (id identity) isIn(scope string) bool {
	return scope == "" || like(id.scope, scope) || (id.environment != "" && like(id.environment+"/"+id.scope, scope))
}

// like reports whether a name fits a pattern, in which each wildcard stands for any text.
func like(name, pattern string) bool {
	head, rest, masked := strings.Cut(pattern, wildcard)
	if !masked {
		return name == pattern
	}
	name, found := strings.CutPrefix(name, head)
	for found {
		var part string
		if part, rest, masked = strings.Cut(rest, wildcard); !masked {
			return strings.HasSuffix(name, part)
		}
		_, name, found = strings.Cut(name, part)
	}
	return false
}

// text writes a value as the sidecar's Python does. Bytes, lists and maps are no names.
func text(value pcommon.Value) string {
	switch value.Type() {
	case pcommon.ValueTypeStr:
		return shortened(value.Str())
	case pcommon.ValueTypeInt:
		return value.AsString()
	case pcommon.ValueTypeDouble:
		return decimal(value.Double())
	case pcommon.ValueTypeBool:
		if value.Bool() {
			return "True"
		}
		return "False"
	default:
		return ""
	}
}

func decimal(number float64) string {
	if size := math.Abs(number); size != 0 && !(1e-4 <= size && size < 1e16) {
		return strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(number, 'e', -1, 64), "+"))
	}
	if number == math.Trunc(number) {
		return strconv.FormatFloat(number, 'f', 1, 64)
	}
	return strconv.FormatFloat(number, 'f', -1, 64)
}

// shortened keeps the first maxName characters. A broken character, however many of its bytes remain, is one U+FFFD.
func shortened(name string) string {
	if len(name) <= maxName && utf8.ValidString(name) {
		return name
	}
	var kept []rune
	for name != "" && len(kept) < maxName {
		character, size := utf8.DecodeRuneInString(name)
		for size < len(name) && !utf8.FullRuneInString(name[:size+1]) {
			size++
		}
		kept, name = append(kept, character), name[size:]
	}
	return string(kept)
}
