# kubectl provreq explain job/train -f check-never-active.yaml ; it says that the check has no status because Kueue started without the ProvisioningRequest CRD: install that and restart Kueue
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: a100, uid: u-a100, resourceVersion: '41', creationTimestamp: '2026-03-02T09:00:00Z'}
spec:
  nodeLabels: {pool: a100}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ProvisioningRequestConfig
metadata: {name: atomic, uid: u-atomic, resourceVersion: '41', creationTimestamp: '2026-03-02T09:00:00Z'}
spec: {provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: AdmissionCheck
metadata: {name: prov, uid: u-prov, resourceVersion: '41', creationTimestamp: '2026-03-02T09:00:00Z'}
spec:
  controllerName: kueue.x-k8s.io/provisioning-request
  parameters: {apiGroup: kueue.x-k8s.io, kind: ProvisioningRequestConfig, name: atomic}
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
  admissionChecksStrategy:
    admissionChecks:
    - {name: prov}
status:
  conditions:
  - {type: Active, status: 'False', reason: AdmissionCheckInactive, message: 'Can''t admit new workloads: references inactive AdmissionCheck(s): prov.', lastTransitionTime: '2026-03-02T09:00:00Z'}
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
      spec:
        containers:
        - name: main
          image: example.com/app:1
          resources:
            limits: {nvidia.com/gpu: 8}
        restartPolicy: Never
status:
  conditions:
  - {type: QuotaReserved, status: 'False', reason: Suspended, message: ClusterQueue gpus is inactive, lastTransitionTime: '2026-03-02T09:00:00Z'}
