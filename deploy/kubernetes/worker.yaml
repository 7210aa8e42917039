# scaling.yaml sets the number of replicas.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sparsight-worker
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: sparsight, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sparsight, app.kubernetes.io/component: worker}
    spec:
      containers:
        - name: sparsight
          image: sparsight
          # As many as the CPUs below: left alone, a worker would count all of the node's.
          args: [worker, --concurrency, "4"]
          resources:
            requests: {cpu: "4", memory: 3Gi}
            limits: {memory: 6Gi}
