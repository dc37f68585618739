{{- define "runlore.subjects" -}}
- kind: ServiceAccount
  name: {{ include "runlore.serviceAccount" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- if .Values.rbac.create }}
{{- /* With the namespace, since two releases of one name may share a cluster. */}}
{{- $reader := print (include "runlore.fullname" .) "-" .Release.Namespace "-reader" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $reader }}
  labels: {{- include "runlore.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods, events, services, nodes, persistentvolumeclaims, persistentvolumes, resourcequotas]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/log, configmaps]
    verbs: [get]
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [replicasets, controllerrevisions]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses, networkpolicies]
    verbs: [get, list]
  # Flux
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [get, list, watch]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [get, list, watch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, ocirepositories, helmrepositories, helmcharts, buckets, externalartifacts]
    verbs: [get, list]
  - apiGroups: [source.extensions.fluxcd.io]
    resources: [artifactgenerators]
    verbs: [get, list]
  - apiGroups: [image.toolkit.fluxcd.io]
    resources: [imagerepositories, imagepolicies, imageupdateautomations]
    verbs: [get, list]
  - apiGroups: [notification.toolkit.fluxcd.io]
    resources: [receivers]
    verbs: [get, list]
  # Argo CD
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get, list, watch]
  - apiGroups: [argoproj.io]
    resources: [applicationsets]
    verbs: [get, list]
  {{- range .Values.rbac.customResources }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    verbs: [get, list]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $reader }}
  labels: {{- include "runlore.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $reader }}}
subjects: {{- include "runlore.subjects" . | nindent 2 }}

{{- $fixes := include "runlore.fixes" . | fromJson }}
{{- range $namespace := $fixes.namespaces }}
{{- $suffix := print "-" $.Release.Namespace "-fixer" }}
{{- $metadata := include "runlore.metadata" (dict "root" $ "suffix" $suffix "namespace" $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- $metadata | nindent 2 }}
rules:
  {{- range $resource, $group := $fixes.resources }}
  - apiGroups: [{{ $group }}]
    resources: [{{ $resource }}]
    verbs: [patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ print (include "runlore.fullname" $) $suffix | quote }}}
subjects: {{- include "runlore.subjects" $ | nindent 2 }}
{{- end }}
{{- end }}
