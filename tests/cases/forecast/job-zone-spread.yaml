# Right under the atomic class: the warning several-node-groups: one scale-up cannot fill two zones
apiVersion: batch/v1
kind: Job
metadata: {name: zones, namespace: ml}
spec:
  parallelism: 4
  completions: 4
  template:
    metadata:
      labels: {app: zones}
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: example.com/app:1
        resources:
          requests: {cpu: '3'}
      topologySpreadConstraints:
      - maxSkew: 1
        minDomains: 2
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        labelSelector:
          matchLabels: {app: zones}
