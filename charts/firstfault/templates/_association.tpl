{{/*
How telemetry is matched to a pod. The address of a connection is that of the last hop, which may be an agent or a proxy.
So an SDK's resource borrows the address as k8s.pod.ip, and gives back what it gained unless the pod bears its name.
*/}}

{{- define "firstfault.byName" -}}
pod_association:
  - sources: [{from: resource_attribute, name: k8s.pod.uid}]
  - sources: [{from: resource_attribute, name: k8s.pod.name}, {from: resource_attribute, name: k8s.namespace.name}]
  - sources: [{from: resource_attribute, name: k8s.pod.name}, {from: connection}]
{{- end }}

{{/* Takes the root and the config of k8s_attributes. */}}
{{- define "firstfault.byAddress" -}}
{{- $config := deepCopy (last .) -}}
{{- $_ := set $config "pod_association" (fromYamlArray "[{sources: [{from: resource_attribute, name: k8s.pod.ip}]}]") -}}
{{- /* Pods on the host's network share the node's address. Older API servers cannot select by this field. */ -}}
{{- if semverCompare ">=1.28.0-0" (first .).Capabilities.KubeVersion.Version }}
{{- $filter := $config.filter | default dict }}
{{- $_ := set $filter "fields" (append ($filter.fields | default list) (dict "key" "spec.hostNetwork" "value" "false")) }}
{{- $_ := set $config "filter" $filter }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{/* The OTLP specification gives exporters the first form of User-Agent. Go's for logs and metrics have the second. */}}
{{- define "firstfault.borrowAddress" -}}
context: resource
conditions:
  - >-
    resource.attributes["k8s.pod.ip"] == nil and resource.attributes["k8s.pod.uid"] == nil
    and resource.attributes["k8s.pod.name"] == nil and resource.attributes["k8s.node.name"] == nil
    and resource.attributes["service.name"] != nil
    and otelcol.client.metadata["user-agent"] != nil
    and IsMatch(otelcol.client.metadata["user-agent"], "OTel.OTLP.Exporter|OTel Go OTLP")
    {{- range list "forwarded" "via" "x-forwarded-for" "x-real-ip" }}
    and otelcol.client.metadata[{{ quote . }}] == nil
    {{- end }}
statements:
  - set(resource.cache["sent"], resource.attributes)
  - set(resource.attributes["firstfault.sent"], resource.cache["sent"])
  - set(resource.attributes["k8s.pod.ip"], otelcol.client.addr)
  - replace_pattern(resource.attributes["k8s.pod.ip"], "^\\[|\\]?:[0-9]+$$", "")
{{- end }}

{{/* Takes the root and the config of k8s_attributes. A proxy of plain TCP passes on the User-Agent and adds no header. */}}
{{- define "firstfault.checkPod" -}}
{{- $extracted := ((last .).extract | default dict).metadata | default list -}}
{{- /* The characters of the suffixes that Kubernetes adds to a workload's name. */ -}}
{{- $random := "[0-9bcdfghjklmnpqrstvwxz]" -}}
context: resource
conditions:
  - resource.attributes["firstfault.sent"] != nil
statements:
  - set(resource.cache["sent"], resource.attributes["firstfault.sent"])
  - delete_key(resource.attributes, "firstfault.sent")
  - delete_key(resource.attributes, "k8s.pod.ip")
    {{- if has "k8s.pod.ip" $extracted }} where resource.attributes["k8s.pod.name"] == nil{{ end }}
  {{- if not (first .).Values.collector.trustSdkAddress }}
  - set(resource.cache["workload"], Concat(["", resource.attributes["k8s.pod.name"]], "-"))
  - replace_pattern(resource.cache["workload"], "(-{{ $random }}{6,10})?-{{ $random }}{5}$$|-[0-9]+$$", "")
  - set(resource.cache["service"], ToLowerCase(Concat(["", resource.attributes["service.name"]], "-")))
  - replace_pattern(resource.cache["service"], "[^a-z0-9]", "-")
  - set(resource.cache["own"], true) where HasSuffix(resource.cache["workload"], resource.cache["service"])
    and resource.attributes["host.name"] == nil
  - set(resource.cache["own"], true) where resource.attributes["host.name"] == resource.attributes["k8s.pod.name"]
  - set(resource.attributes, resource.cache["sent"])
    where resource.cache["own"] == nil or resource.attributes["k8s.pod.name"] == nil
  {{- end }}
{{- end }}

{{/*
Takes the root and the Collector's config, which it changes. It acts after collector.config has been merged, so that it
follows the user's own pipelines and the user's own options for k8s_attributes.
*/}}
{{- define "firstfault.associate" -}}
{{- $config := last . -}}
{{- $processors := $config.processors -}}
{{- $given := list (first .) $processors.k8s_attributes -}}
{{- $_ := set $processors "k8s_attributes/address" (include "firstfault.byAddress" $given | fromYaml) -}}
{{- range $name, $template := dict "transform/borrow_address" "firstfault.borrowAddress" "transform/check_pod" "firstfault.checkPod" }}
{{- $groups := list (include $template $given | fromYaml) }}
{{- $_ := set $processors $name (dict "error_mode" "silent" "trace_statements" $groups "log_statements" $groups "metric_statements" $groups) }}
{{- end }}
{{- range $pipeline := $config.service.pipelines }}
{{- if and $pipeline (has "k8s_attributes" ($pipeline.processors | default list)) }}
{{- $steps := list }}
{{- range $pipeline.processors }}
{{- if eq . "k8s_attributes" }}
{{- $steps = concat $steps (list "transform/borrow_address" "k8s_attributes/address" "transform/check_pod") }}
{{- end }}
{{- $steps = append $steps . }}
{{- end }}
{{- $_ := set $pipeline "processors" $steps }}
{{- end }}
{{- end }}
{{- end }}
