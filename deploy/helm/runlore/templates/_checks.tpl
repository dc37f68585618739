{{/* Values that the schema lets by, and that could not work or would not be safe. */}}
{{- define "runlore.refuse" -}}
{{- if and (gt (int .Values.replicaCount) 1) (not (include "runlore.isShared" .)) }}
  {{- fail "replicaCount is above 1, and each replica would answer from a SQLite database of its own; set config.database.url_env to a variable that holds a PostgreSQL URL, or set replicaCount: 1" }}
{{- end }}
{{- $listen := (include "runlore.config" . | fromYaml).server.listen | toString }}
{{- if not (regexMatch `^(0\.0\.0\.0|\[::\])?:\d+$` $listen) }}
  {{- fail (printf "config.server.listen is %s, which neither the probes nor the Service can reach; remove it, or write 0.0.0.0:PORT or [::]:PORT" $listen) }}
{{- end }}
{{- if and .Values.rbac.create (eq (include "runlore.serviceAccount" .) "default") }}
  {{- fail "serviceAccount.name is empty or `default`, and every pod of the namespace would get RunLore's rights; name an account of its own" }}
{{- end }}
{{- if eq (toString .Values.existingSecret) (print (include "runlore.fullname" .) "-tokens") }}
  {{- $stored := lookup "v1" "Secret" .Release.Namespace .Values.existingSecret }}
  {{- if eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $stored) .Release.Name }}
    {{- fail (printf "existingSecret is %s, which this release generated and would now delete; remove existingSecret, or copy the tokens to a Secret of another name" .Values.existingSecret) }}
  {{- end }}
{{- end }}
{{- range .Values.rbac.customResources }}
  {{- range .apiGroups }}
    {{- if not (regexMatch `^[a-z0-9-]+(\.[a-z0-9-]+)+$` .) }}
      {{- fail (printf "rbac.customResources names the group %q, but only a custom resource's group is granted, so that Secrets stay out of reach; write one such as cert-manager.io" .) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{/*
Values that no template reads. They are let by, since a file for the Go RunLore's chart may hold any,
and the notes name them. `make schema` lists the known ones.
*/}}
{{- define "runlore.ignored" -}}
{{- $known := .Files.Get "files/known-values.json" | fromJson }}
{{- $ignored := list }}
{{- range $name, $value := omit .Values "global" }}
  {{- if not (hasKey $known $name) }}
    {{- $ignored = append $ignored $name }}
  {{- else if get $known $name }}
    {{- range $key, $_ := $value }}
      {{- if not (has $key (get $known $name)) }}{{ $ignored = append $ignored (print $name "." $key) }}{{ end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- join ", " $ignored }}
{{- end }}

{{/*
The values that ask for an operator's kind which the cluster does not serve. They are left out and
the notes say so. With no cluster to ask, as under `helm template`, all are rendered.
*/}}
{{- define "runlore.unserved" -}}
{{- $unserved := dict }}
{{- range $value, $kind := dict
  "serviceMonitor" "monitoring.coreos.com/v1/ServiceMonitor"
  "prometheusRule" "monitoring.coreos.com/v1/PrometheusRule"
  "vmServiceScrape" "operator.victoriametrics.com/v1beta1/VMServiceScrape"
  "vmRule" "operator.victoriametrics.com/v1beta1/VMRule"
}}
  {{- if and (get $.Values $value).enabled (not ($.Capabilities.APIVersions.Has $kind)) }}
    {{- if lookup "v1" "Namespace" "" "default" }}{{ $_ := set $unserved $value (base $kind) }}{{ end }}
  {{- end }}
{{- end }}
{{- toJson $unserved }}
{{- end }}
