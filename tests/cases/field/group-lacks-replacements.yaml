# kubectl provreq explain pod/train-0 -f group-lacks-replacements.yaml ; it says that Kueue will not admit the group until its missing pod is made again, and does not advise quota or priority
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: a100, uid: u-a100, resourceVersion: '41', creationTimestamp: '2026-03-02T09:00:00Z'}
spec:
  nodeLabels: {pool: a100}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: gpus, uid: u-gpus, resourceVersion: '41', creationTimestamp: '2026-03-02T09:00:00Z'}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [nvidia.com/gpu]
    flavors:
    - name: a100
      resources:
      - {name: nvidia.com/gpu, nominalQuota: 128}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: gpu, namespace: ml, uid: u-gpu, resourceVersion: '41', creationTimestamp: '2026-03-02T09:00:00Z'}
spec: {clusterQueue: gpus}
---
apiVersion: v1
kind: Pod
metadata:
  name: train-0
  namespace: ml
  labels: {kueue.x-k8s.io/queue-name: gpu, kueue.x-k8s.io/pod-group-name: train, kueue.x-k8s.io/managed: 'true'}
  annotations: {kueue.x-k8s.io/pod-group-total-count: '2'}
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
  schedulingGates:
  - {name: kueue.x-k8s.io/admission}
status: {phase: Pending}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  name: train
  namespace: ml
  annotations: {kueue.x-k8s.io/is-group-workload: 'true'}
  uid: u-train
  resourceVersion: '41'
  creationTimestamp: '2026-03-02T09:00:00Z'
  ownerReferences:
  - {apiVersion: v1, kind: Pod, name: train-0, uid: u-train-0}
spec:
  active: true
  queueName: gpu
  podSets:
  - name: main
    count: 2
    template:
      spec:
        containers:
        - name: main
          image: example.com/app:1
          resources:
            limits: {nvidia.com/gpu: 8}
        restartPolicy: Never
status:
  conditions:
  - {type: QuotaReserved, status: 'False', reason: PendingEvaluation, message: Exceeded the PodsReady timeout ml/train, lastTransitionTime: '2026-03-02T09:00:00Z'}
  - {type: Evicted, status: 'True', reason: PodsReadyTimeout, message: Exceeded the PodsReady timeout ml/train, lastTransitionTime: '2026-03-02T09:00:00Z'}
  - {type: Requeued, status: 'True', reason: BackoffFinished, message: The workload backoff was finished, lastTransitionTime: '2026-03-02T09:00:00Z'}
  - {type: WaitingForReplacementPods, status: 'True', reason: PodsReadyTimeout, message: Exceeded the PodsReady timeout ml/train, lastTransitionTime: '2026-03-02T09:00:00Z'}
