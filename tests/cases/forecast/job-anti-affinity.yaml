# Right under the atomic class: 3 nodes: the template has the job-name label that the server will add
apiVersion: batch/v1
kind: Job
metadata: {name: spread, namespace: ml}
spec:
  parallelism: 3
  completions: 3
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: example.com/app:1
        resources:
          requests: {cpu: '1'}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {batch.kubernetes.io/job-name: spread}
