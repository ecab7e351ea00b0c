# It gives the 3 pods of its next Job.
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly, namespace: default}
spec:
  schedule: 0 2 * * *
  jobTemplate:
    spec:
      parallelism: 5
      completions: 3
      template:
        spec:
          nodeSelector: {pool: a}
          restartPolicy: Never
          containers: [{name: c, image: x, resources: {requests: {cpu: '3'}}}]
