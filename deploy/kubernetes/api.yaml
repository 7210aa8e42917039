apiVersion: apps/v1
kind: Deployment
metadata:
  name: sparsight-api
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: sparsight, app.kubernetes.io/component: api}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sparsight, app.kubernetes.io/component: api}
    spec:
      containers:
        - name: sparsight
          image: sparsight
          args: [serve, --host, 0.0.0.0, --port, "8000"]
          ports:
            - {name: http, containerPort: 8000}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 3Gi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          lifecycle:
            # Time for the Service to stop sending requests here.
            preStop:
              exec: {command: [sleep, "5"]}
---
apiVersion: v1
kind: Service
metadata:
  name: sparsight
spec:
  selector: {app.kubernetes.io/name: sparsight, app.kubernetes.io/component: api}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sparsight-api
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: sparsight, app.kubernetes.io/component: api}
