# What the API's pods and the workers' share.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  # Two releases must never share the database, so the old pods stop before a new one starts.
  strategy: {type: Recreate}
  template:
    spec:
      automountServiceAccountToken: false
      # The links would add variables whose names start with SPARSIGHT_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sparsight
          envFrom:
            - secretRef: {name: sparsight}
          # Named one by one, so that no pod starts without them and keeps images on its own disk.
          env:
            - name: SPARSIGHT_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: sparsight, key: SPARSIGHT_DATABASE_URL}
            - name: SPARSIGHT_BROKER_URL
              valueFrom:
                secretKeyRef: {name: sparsight, key: SPARSIGHT_BROKER_URL}
            - name: SPARSIGHT_STORAGE_URL
              valueFrom:
                secretKeyRef: {name: sparsight, key: SPARSIGHT_STORAGE_URL}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/sparsight}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: scratch, emptyDir: {}}
