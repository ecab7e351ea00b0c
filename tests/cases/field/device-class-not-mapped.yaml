# kubectl provreq explain job/train -f device-class-not-mapped.yaml ; it says that Kueue's configuration lacks the DeviceClass, and advises neither waiting nor more quota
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
    spec:
      containers:
      - name: main
        image: example.com/app:1
        resources:
          claims:
          - {name: gpu}
      restartPolicy: Never
      resourceClaims:
      - {name: gpu, resourceClaimTemplateName: one-gpu}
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
      spec:
        containers:
        - name: main
          image: example.com/app:1
          resources:
            claims:
            - {name: gpu}
        restartPolicy: Never
        resourceClaims:
        - {name: gpu, resourceClaimTemplateName: one-gpu}
status:
  conditions:
  - {type: QuotaReserved, status: 'False', reason: Misconfigured, message: 'spec.podSets[0].template.spec.resourceClaims[0].resourceClaimTemplateName: Not found:
      "DeviceClass gpu.example.com is not mapped in DRA configuration for podset main"', lastTransitionTime: '2026-03-02T09:00:00Z'}
  - {type: Requeued, status: 'False', reason: Inadmissible, message: 'spec.podSets[0].template.spec.resourceClaims[0].resourceClaimTemplateName: Not found: "DeviceClass
      gpu.example.com is not mapped in DRA configuration for podset main"', lastTransitionTime: '2026-03-02T09:00:00Z'}
