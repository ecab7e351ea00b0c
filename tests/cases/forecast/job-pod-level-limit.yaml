# Right under the atomic class: each pod requests 1 CPU, as the real one does
apiVersion: batch/v1
kind: Job
metadata: {name: capped, namespace: ml}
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
      resources:
        limits: {cpu: '8'}
