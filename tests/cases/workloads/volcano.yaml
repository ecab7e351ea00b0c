# It gives 1 and 3 pods, since a task without a name or replicas has none.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: v, namespace: default}
spec:
  minAvailable: 4
  priorityClassName: nightly
  volumes:
  - {mountPath: /data, volumeClaimName: data}
  - {mountPath: /scratch, volumeClaim: {storageClassName: fast}}
  tasks:
  - name: lead
    replicas: 1
    template: &pods
      spec:
        nodeSelector: {pool: a}
        containers: [{name: c, image: x, resources: {requests: {cpu: '3'}}}]
  - replicas: 3
    template: *pods
  - template: *pods
