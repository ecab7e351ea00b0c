# Right under the atomic class: 1 head and 4 workers, as KubeRay makes
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: floor, namespace: ml}
spec:
  headGroupSpec:
    template:
      spec:
        containers:
        - name: main
          image: example.com/app:1
          resources:
            requests: {cpu: '1'}
  workerGroupSpecs:
  - groupName: gpu
    minReplicas: 4
    maxReplicas: 4
    template:
      spec:
        containers:
        - name: main
          image: example.com/app:1
          resources:
            requests: {cpu: '3'}
