# kubectl provreq explain -f explain-other-pools-quota.yaml ; right: no capacity; the Event names the CapacityQuota batch-cap, which is for nodes that the pods cannot use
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
kind: PodTemplate
metadata: {name: t, namespace: etl, uid: u-t, resourceVersion: '41', creationTimestamp: '2026-03-02T09:00:00Z'}
template:
  spec:
    containers:
    - name: main
      image: example.com/app:1
      resources:
        limits: {cpu: 6}
    restartPolicy: Never
    nodeSelector: {pool: a}
---
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata: {name: crunch, namespace: etl, uid: u-crunch, resourceVersion: '41', creationTimestamp: '2026-03-02T09:00:00Z'}
spec:
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
  podSets:
  - count: 2
    podTemplateRef: {name: t}
status:
  conditions:
  - {type: Accepted, status: 'True', reason: Accepted, message: '', lastTransitionTime: '2026-03-02T09:00:00Z'}
  - {type: Provisioned, status: 'False', reason: CapacityIsNotFound, message: No room yet., lastTransitionTime: '2026-03-02T09:00:00Z'}
---
apiVersion: v1
kind: Event
metadata: {name: crunch-0-0.1, namespace: etl}
involvedObject: {kind: Pod, name: crunch-0-0, namespace: etl, uid: etl/crunch-0-0}
reason: NotTriggerScaleUp
message: 'pod didn''t trigger scale-up: 1 max node group size reached, 1 exceeded quota: "CapacityQuota/batch-cap", resources: cpu'
lastTimestamp: '2026-03-02T09:00:00Z'
