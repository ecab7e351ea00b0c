# The launcher and the workers share no request, since their nodes come from two groups.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: train, namespace: ml}
spec:
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          nodeSelector: {pool: cpu}
          containers:
          - name: l
            image: x
            resources:
              requests: {cpu: '1'}
    Worker:
      replicas: 4
      template:
        spec:
          nodeSelector: {accelerator: h100}
          containers:
          - name: w
            image: x
            resources:
              limits: {nvidia.com/gpu: 8}
