# Right under the atomic class: 1 pod, since one completion is left
apiVersion: batch/v1
kind: Job
metadata: {name: tail, namespace: ml}
spec:
  parallelism: 4
  completions: 5
  suspend: true
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: example.com/app:1
        resources:
          requests: {cpu: '3'}
status: {succeeded: 4}
