# It gives an error and no request: KubeRay fails a suspended RayJob for good unless shutdownAfterJobFinishes is true.
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: r, namespace: default}
spec:
  suspend: true
  backoffLimit: 3
  entrypoint: x
  rayClusterSpec:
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
      replicas: 2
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
