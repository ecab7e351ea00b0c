# It gives two nodes, one for each exclusive subgroup.
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: l
  namespace: default
  annotations: {leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology: kubernetes.io/hostname}
spec:
  leaderWorkerTemplate:
    size: 4
    subGroupPolicy: {subGroupSize: 2}
    workerTemplate:
      spec:
        nodeSelector: {pool: a}
        containers:
        - name: c
          image: x
          resources:
            requests: {cpu: '1'}
