# It gives 8 workers, since 2 of 10 are ready.
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: r, namespace: default, uid: u}
spec:
  headGroupSpec:
    template:
      spec:
        nodeSelector: {pool: a}
        containers:
        - name: c
          image: x
          resources:
            requests: {cpu: '3'}
  workerGroupSpecs:
  - groupName: w
    replicas: 10
    minReplicas: 0
    maxReplicas: 20
    template:
      spec:
        nodeSelector: {pool: a}
        containers:
        - name: c
          image: x
          resources:
            requests: {cpu: '3'}
  enableInTreeAutoscaling: true
status: {state: ready, readyWorkerReplicas: 2, desiredWorkerReplicas: 2}
