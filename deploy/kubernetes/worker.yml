# Needs the Secret ballast-worker, which docs/deployment.md makes from the broker's worker.access.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ballast-worker
spec:
  replicas: 4
  selector:
    matchLabels: {app.kubernetes.io/name: ballast-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ballast-worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9470"}
    spec:
      # Longer than a packet: one that is killed half way is in doubt.
      terminationGracePeriodSeconds: 600
      automountServiceAccountToken: false
      enableServiceLinks: false
      shareProcessNamespace: true  # So that the pod's first process reaps what programs leave.
      securityContext:
        runAsNonRoot: true
        fsGroup: 7470
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: registry.example.com/ballast:0.3.0
          command: [ballast, worker]
          args:
            - --access=/keys/worker/worker.access
            - --name=$(POD_NAME)
            - --load=$(POD_CPUS)
            - --metrics=0.0.0.0:9470
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: POD_CPUS
              valueFrom:
                resourceFieldRef: {resource: requests.cpu}
          ports:
            - {name: metrics, containerPort: 9470}
          # No liveness probe: a restart would leave the packets that it runs in doubt.
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
          resources:
            requests: {cpu: "2", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: key, mountPath: /keys/worker, readOnly: true}
      volumes:
        - name: key
          secret: {secretName: ballast-worker}
