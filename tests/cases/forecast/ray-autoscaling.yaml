# Right under the atomic class: the warning outlives-booking: workers that Ray adds later would be stranded
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: elastic, namespace: ml}
spec:
  enableInTreeAutoscaling: true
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
    replicas: 1
    minReplicas: 1
    maxReplicas: 10
    template:
      spec:
        containers:
        - name: main
          image: example.com/app:1
          resources:
            requests: {cpu: '3'}
