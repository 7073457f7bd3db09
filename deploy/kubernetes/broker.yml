apiVersion: v1
kind: Service
metadata:
  name: ballast-broker
spec:
  selector: {app.kubernetes.io/name: ballast-broker}
  ports:
    - {name: broker, port: 7470}
    - {name: metrics, port: 9470}
---
# Exactly one replica: the journal has one writer. Workers ride through its restarts.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ballast-broker
spec:
  serviceName: ballast-broker
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: ballast-broker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ballast-broker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9470"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 7470
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: broker
          image: registry.example.com/ballast:0.3.0
          command: [ballast, broker]
          args:
            - --state-dir=/var/lib/ballast/broker
            - --listen=tcp://0.0.0.0:7470
            - --advertise=tcp://ballast-broker:7470
            - --metrics=0.0.0.0:9470
          ports:
            - {name: broker, containerPort: 7470}
            - {name: metrics, containerPort: 9470}
          # A broker replays its live runs before it answers.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 12
          resources:
            requests: {cpu: 500m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: journal, mountPath: /var/lib/ballast}
  volumeClaimTemplates:
    # Block storage: SQLite's write-ahead log does not work on a network file system.
    - metadata: {name: journal}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
