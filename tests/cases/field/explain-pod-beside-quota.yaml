# kubectl provreq explain pod/web-7 -f explain-pod-beside-quota.yaml ; right: no capacity; the Event names the CapacityQuota batch-cap, which is for nodes that the pods cannot use
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityQuota
metadata: {name: batch-cap, uid: u-batch-cap, resourceVersion: '41', creationTimestamp: '2026-03-02T09:00:00Z'}
spec:
  selector:
    matchLabels: {pool: other}
  limits:
    resources: {cpu: 16}
status:
  conditions:
  - {type: cluster-autoscaler.kubernetes.io/valid, status: 'True', reason: Valid, message: valid, lastTransitionTime: '2026-03-02T09:00:00Z'}
  used:
    resources: {cpu: '16'}
---
apiVersion: v1
kind: Pod
metadata: {name: web-7, namespace: shop, uid: u-web-7, resourceVersion: '41', creationTimestamp: '2026-03-02T09:00:00Z'}
spec:
  containers:
  - name: main
    image: example.com/app:1
    resources:
      limits: {cpu: 2}
  restartPolicy: Never
  nodeSelector: {pool: batch}
status:
  phase: Pending
  conditions:
  - {type: PodScheduled, status: 'False', reason: Unschedulable, message: 0/3 nodes are available, lastTransitionTime: '2026-03-02T09:00:00Z'}
---
apiVersion: v1
kind: Event
metadata: {name: web-7.1, namespace: shop}
involvedObject: {kind: Pod, name: web-7, namespace: shop, uid: u-web-7}
reason: NotTriggerScaleUp
message: 'pod didn''t trigger scale-up: 1 max node group size reached, 1 exceeded quota: "CapacityQuota/batch-cap", resources: cpu'
lastTimestamp: '2026-03-02T09:00:00Z'
