# It gives two nodes, since exclusive placement keeps the two Jobs apart.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: j
  namespace: default
  annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: kubernetes.io/hostname}
spec:
  replicatedJobs:
  - name: a
    replicas: 1
    template:
      spec:
        parallelism: 1
        completions: 1
        template:
          spec:
            nodeSelector: {pool: a}
            containers:
            - name: c
              image: x
              resources:
                requests: {cpu: '1'}
  - name: b
    replicas: 1
    template:
      spec:
        parallelism: 1
        completions: 1
        template:
          spec:
            nodeSelector: {pool: a}
            containers:
            - name: c
              image: x
              resources:
                requests: {cpu: '1'}
