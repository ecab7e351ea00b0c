# kubectl provreq explain pod/train-0 -f pinned-to-queued-nodes.yaml ; it says that GKE gave the pod a selector for queued nodes because the class annotation is absent, so the pod must be made again with it
apiVersion: v1
kind: PodTemplate
metadata: {name: train-1-pods, namespace: ml, uid: u-train-1-pods, resourceVersion: '41', creationTimestamp: '2026-03-02T09:00:00Z'}
template:
  spec:
    containers:
    - name: main
      image: example.com/app:1
      resources:
        limits: {nvidia.com/gpu: 8}
    restartPolicy: Never
---
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata: {name: train-1, namespace: ml, uid: u-train-1, resourceVersion: '41', creationTimestamp: '2026-03-02T09:00:00Z'}
spec:
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
  podSets:
  - count: 1
    podTemplateRef: {name: train-1-pods}
status:
  conditions:
  - {type: Accepted, status: 'True', reason: Accepted, message: ProvisioningRequest is accepted by ClusterAutoscaler, lastTransitionTime: '2026-03-02T09:00:00Z'}
  - {type: Provisioned, status: 'True', reason: CapacityIsFound, message: Capacity is found in the cluster, lastTransitionTime: '2026-03-02T09:00:00Z'}
---
apiVersion: v1
kind: Pod
metadata:
  name: train-0
  namespace: ml
  annotations: {autoscaling.x-k8s.io/consume-provisioning-request: train-1}
  uid: u-train-0
  resourceVersion: '41'
  creationTimestamp: '2026-03-02T09:00:00Z'
spec:
  containers:
  - name: main
    image: example.com/app:1
    resources:
      limits: {nvidia.com/gpu: 8}
  restartPolicy: Never
  nodeSelector: {autoscaling.gke.io/provisioning-request: gke-ml-train-1-0f3a}
  tolerations:
  - {key: cloud.google.com/gke-queued, operator: Equal, value: 'true', effect: NoSchedule}
status:
  phase: Pending
  conditions:
  - {type: PodScheduled, status: 'False', reason: Unschedulable, message: '0/1 nodes are available: 1 node(s) didn''t match Pod''s node affinity/selector.', lastTransitionTime: '2026-03-02T09:00:00Z'}
---
apiVersion: v1
kind: Node
metadata:
  name: gke-pool-1
  labels: {cloud.google.com/gke-nodepool: a100}
  uid: u-gke-pool-1
  resourceVersion: '41'
  creationTimestamp: '2026-03-02T09:00:00Z'
spec: {providerID: 'gce://project/zone-a/gke-pool-1'}
status:
  allocatable: {cpu: '96', memory: 1000Gi, pods: '110', nvidia.com/gpu: '8'}
  capacity: {cpu: '96', memory: 1000Gi, pods: '110', nvidia.com/gpu: '8'}
  nodeInfo: {kubeletVersion: v1.35.3-gke.100}
  conditions:
  - {type: Ready, status: 'True'}
