# Right under the atomic class: nodes in zone b, where its volumes can be, or a warning that the claims were left out
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: only-b}
provisioner: example.com/disk
volumeBindingMode: WaitForFirstConsumer
allowedTopologies:
- matchLabelExpressions:
  - key: topology.kubernetes.io/zone
    values: [b]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: ml}
spec:
  replicas: 2
  serviceName: db
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
      - name: main
        image: example.com/app:1
        resources:
          requests: {cpu: '1'}
        volumeMounts:
        - {name: data, mountPath: /data}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests: {storage: 1Gi}
      storageClassName: only-b
