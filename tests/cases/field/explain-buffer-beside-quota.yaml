# kubectl provreq explain buffer/spare -f explain-buffer-beside-quota.yaml ; right: no capacity, and not the CapacityQuota batch-cap, which is for nodes that the buffer's pods cannot use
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
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: spare, namespace: etl, uid: u-spare, resourceVersion: '41', creationTimestamp: '2026-03-02T09:00:00Z'}
spec:
  podTemplateRef: {name: t}
  replicas: 5
status:
  replicas: 5
  conditions:
  - {type: ReadyForProvisioning, status: 'True', reason: Resolved, message: Pod template resolved successfully, lastTransitionTime: '2026-03-02T09:00:00Z'}
  - {type: Provisioning, status: 'True', reason: FakePodsInjected, message: '', lastTransitionTime: '2026-03-02T09:00:00Z'}
---
apiVersion: v1
kind: Event
metadata: {name: spare.1, namespace: etl}
involvedObject: {kind: CapacityBuffer, name: spare, namespace: etl, uid: u-spare}
reason: NotTriggerScaleUp
message: 'pod didn''t trigger scale-up: 1 max node group size reached, 1 exceeded quota: "CapacityQuota/batch-cap", resources: cpu'
lastTimestamp: '2026-03-02T09:00:00Z'
