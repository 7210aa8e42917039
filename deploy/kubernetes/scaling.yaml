# The backlog is counted in SQL, which is the record: Redis may be empty while jobs wait.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: sparsight-worker
spec:
  scaleTargetRef:
    name: sparsight-worker
  # Never none: a line cannot wait for a pod to start.
  minReplicaCount: 2
  maxReplicaCount: 16
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: 600
          policies:
            - {type: Pods, value: 1, periodSeconds: 120}
  triggers:
    - type: postgresql
      metadata:
        query: SELECT count(*) FROM jobs WHERE state IN ('queued', 'running') AND owner = 'fleet'
        # Jobs per pod. Running ones count, so that pods which just keep up are not taken away.
        targetQueryValue: "4"
      authenticationRef:
        name: sparsight-database
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: sparsight-database
spec:
  secretTargetRef:
    - {parameter: connection, name: sparsight, key: SPARSIGHT_DATABASE_URL}
