# kubectl provreq explain job/train -f topology-has-no-nodes.yaml ; it says that the flavor has no nodes with the topology labels and that nothing buys any without a provisioning check, and does not advise more quota
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: a100, uid: u-a100, resourceVersion: '41', creationTimestamp: '2026-03-02T09:00:00Z'}
spec:
  nodeLabels: {pool: a100}
  topologyName: racks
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
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  namespace: ml
  labels: {kueue.x-k8s.io/queue-name: gpu}
  uid: u-train
  resourceVersion: '41'
  creationTimestamp: '2026-03-02T09:00:00Z'
spec:
  suspend: true
  parallelism: 4
  completions: 4
  template:
    metadata:
      annotations: {kueue.x-k8s.io/podset-required-topology: example.com/rack}
    spec:
      containers:
      - name: main
        image: example.com/app:1
        resources:
          limits: {nvidia.com/gpu: 8}
      restartPolicy: Never
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  name: job-train-3c9ab
  namespace: ml
  uid: u-job-train-3c9ab
  resourceVersion: '41'
  creationTimestamp: '2026-03-02T09:00:00Z'
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: train, uid: u-train, controller: true}
spec:
  active: true
  queueName: gpu
  podSets:
  - name: main
    count: 4
    template:
      metadata:
        annotations: {kueue.x-k8s.io/podset-required-topology: example.com/rack}
      spec:
        containers:
        - name: main
          image: example.com/app:1
          resources:
            limits: {nvidia.com/gpu: 8}
        restartPolicy: Never
status:
  conditions:
  - {type: QuotaReserved, status: 'False', reason: TopologyPlacementFailed, message: 'couldn''t assign flavors to pod set main: no topology domains at level: example.com/rack',
    lastTransitionTime: '2026-03-02T09:00:00Z'}
