# It gives an error and no request: another controller runs this Job, in another cluster.
apiVersion: batch/v1
kind: Job
metadata: {name: q, namespace: default}
spec:
  parallelism: 4
  managedBy: kueue.x-k8s.io/multikueue
  template:
    spec:
      nodeSelector: {pool: a}
      containers:
      - name: c
        image: x
        resources:
          requests: {cpu: '3'}
      restartPolicy: Never
