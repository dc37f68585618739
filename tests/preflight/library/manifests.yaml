# A made-up application with the kinds of object that the lab's applications lack.
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: LimitRange, metadata: {name: defaults}, spec: {limits: [{type: Container, default: {memory: 256Mi}, defaultRequest: {cpu: 100m, memory: 128Mi}, max: {memory: 4Gi}, min: {cpu: 10m}}, {type: PersistentVolumeClaim, max: {storage: 40Gi}}]}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {requests.cpu: "4", limits.memory: 12Gi, pods: "24", requests.storage: 60Gi, persistentvolumeclaims: "8"}}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: api}}
- {apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: x}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: api}, data: {DB_URL: "postgres://pg-0.pg:5432/books", SEARCH_URL: "http://search:9200", MAIL_HOST: mail, WORKERS: "4"}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: proxy}, data: {nginx.conf: "upstream api { server api:80; }\nserver { listen 8080; location / { proxy_pass http://api; } }\n"}}
- {apiVersion: v1, kind: Service, metadata: {name: pg}, spec: {clusterIP: None, selector: {app: pg}, ports: [{name: sql, port: 5432}]}}
- {apiVersion: v1, kind: Service, metadata: {name: api}, spec: {selector: {app: api}, ports: [{name: http, port: 80, targetPort: web}]}}
- {apiVersion: v1, kind: Service, metadata: {name: front}, spec: {selector: {app: front}, ports: [{name: http, port: 80, targetPort: 8080}]}}
- {apiVersion: v1, kind: Service, metadata: {name: search}, spec: {selector: {app: search}, ports: [{name: http, port: 9200}]}}
- {apiVersion: v1, kind: Service, metadata: {name: mail}, spec: {type: ExternalName, externalName: smtp.example.com}}
- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: index}, spec: {accessModes: [ReadWriteOnce], storageClassName: standard, resources: {requests: {storage: 10Gi}}}}
- {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: front}, spec: {rules: [{host: books.example.com, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: front, port: {name: http}}}}]}}]}}
- {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: pg}, spec: {podSelector: {matchLabels: {app: pg}}, ingress: [{from: [{podSelector: {matchLabels: {db: client}}}], ports: [{port: 5432}]}]}}
- {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: api}, spec: {minAvailable: 1, selector: {matchLabels: {app: api}}}}
- {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: api}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}, minReplicas: 2, maxReplicas: 6, metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}]}}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: pg}
  spec:
    serviceName: pg
    replicas: 2
    selector: {matchLabels: {app: pg}}
    template:
      metadata: {labels: {app: pg}}
      spec:
        containers:
        - {name: pg, image: "postgres:16", ports: [{name: sql, containerPort: 5432}], env: [{name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}], readinessProbe: {tcpSocket: {port: sql}}, resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 1Gi}}, volumeMounts: [{name: data, mountPath: /data}]}
    volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], storageClassName: standard, resources: {requests: {storage: 10Gi}}}}]
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: api}
  spec:
    replicas: 2
    selector: {matchLabels: {app: api}}
    template:
      metadata: {labels: {app: api, db: client}}
      spec:
        serviceAccountName: api
        initContainers:
        - {name: migrate, image: "books/api:1.4", args: [migrate], envFrom: [{configMapRef: {name: api}}]}
        - {name: stats, image: "statsd:2", restartPolicy: Always, ports: [{name: metrics, containerPort: 9102}]}
        containers:
        - {name: api, image: "books/api:1.4", envFrom: [{configMapRef: {name: api}}], env: [{name: DB_PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}], ports: [{name: web, containerPort: 8000}], readinessProbe: {httpGet: {path: /ready, port: web}}, livenessProbe: {httpGet: {path: /live, port: web}}, resources: {requests: {cpu: 200m, memory: 256Mi}, limits: {memory: 512Mi}}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: front}
  spec:
    replicas: 3
    selector: {matchLabels: {app: front}}
    template:
      metadata: {labels: {app: front}}
      spec:
        containers: [{name: nginx, image: "nginx:1.27", ports: [{containerPort: 8080}], readinessProbe: {httpGet: {path: /, port: 8080}}, volumeMounts: [{name: conf, mountPath: /etc/nginx/conf.d}]}]
        volumes: [{name: conf, configMap: {name: proxy, items: [{key: nginx.conf, path: default.conf}]}}]
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: search}
  spec:
    strategy: {type: Recreate}
    selector: {matchLabels: {app: search}}
    template:
      metadata: {labels: {app: search}}
      spec:
        containers: [{name: search, image: "opensearch:2.19", ports: [{containerPort: 9200}], resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 2Gi}}, volumeMounts: [{name: index, mountPath: /data}]}]
        volumes: [{name: index, persistentVolumeClaim: {claimName: index}}]
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: logs}
  spec:
    selector: {matchLabels: {app: logs}}
    template:
      metadata: {labels: {app: logs}}
      spec:
        containers: [{name: logs, image: "fluent-bit:3", args: ["--output=http://search:9200"], ports: [{containerPort: 2020, hostPort: 2020}], resources: {requests: {cpu: 50m, memory: 64Mi}}}]
- apiVersion: batch/v1
  kind: CronJob
  metadata: {name: backup}
  spec:
    schedule: "0 3 * * *"
    jobTemplate: {spec: {template: {metadata: {labels: {db: client}}, spec: {restartPolicy: Never, containers: [{name: dump, image: "postgres:16", env: [{name: PGHOST, value: pg-1.pg}, {name: PGPORT, value: "5432"}, {name: PGPASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}]}]}}}}
