# It gives 3 pods, since the operator takes role names in any case.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: p, namespace: default}
spec:
  pytorchReplicaSpecs:
    master:
      template:
        spec:
          nodeSelector: {pool: a}
          containers:
          - name: c
            image: x
            resources:
              requests: {cpu: '3'}
    worker:
      replicas: 2
      template:
        spec:
          nodeSelector: {pool: a}
          containers:
          - name: c
            image: x
            resources:
              requests: {cpu: '3'}
