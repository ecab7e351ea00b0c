# What release e7b5fa7 left on kube-apiserver 1.34.3. It stands for stored data, so never update it.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  creationTimestamp: "2026-12-31T11:51:34Z"
  generation: 2
  name: tune
  namespace: test-8
  resourceVersion: "338"
  uid: "3f49f7bc-d7de-41e6-b8c3-515ed312231f"
spec:
  runtimePatches:
  - manager: provreq/attached
    trainingRuntimeSpec:
      template:
        spec:
          replicatedJobs:
          - name: node
            template:
              spec:
                template:
                  metadata:
                    annotations:
                      autoscaling.x-k8s.io/consume-provisioning-request: train-1
                      autoscaling.x-k8s.io/provisioning-class-name: best-effort-atomic-scale-up.autoscaling.x-k8s.io
  runtimeRef:
    kind: ClusterTrainingRuntime
    name: tune-rt
  suspend: false
  trainer:
    numNodes: 4
    resourcesPerNode:
      limits:
        nvidia.com/gpu: 8
status:
  jobsStatus:
  - active: 1
    failed: 0
    name: node
    ready: 1
    succeeded: 0
    suspended: 0
---
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata:
  annotations:
    provreq/attempt: "1"
    provreq/format: "3"
    provreq/needs-digests: f90cbcac00
    provreq/pods-digest: e80f18ae772113174bc42e0574a434ecc31d1ece
    provreq/retried: "true"
    provreq/spec-digest: c65ce40729d5984ac982d886f57a37b492be5a27
  creationTimestamp: "2026-12-31T11:51:34Z"
  generation: 1
  labels:
    provreq/provision: train
  name: train-1
  namespace: test-8
  ownerReferences:
  - apiVersion: trainer.kubeflow.org/v1alpha1
    controller: true
    kind: TrainJob
    name: tune
    uid: "3f49f7bc-d7de-41e6-b8c3-515ed312231f"
  resourceVersion: "336"
  uid: abc3ac9d-ad56-4875-8889-38a033395a89
spec:
  podSets:
  - count: 4
    podTemplateRef:
      name: ppt-train-1-node
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
status:
  conditions:
  - lastTransitionTime: "2026-12-31T11:51:34Z"
    message: ""
    reason: CapacityIsFound
    status: "True"
    type: Provisioned
---
apiVersion: v1
kind: PodTemplate
metadata:
  annotations:
    provreq/dry-run-changes: "[{\"op\":\"add\",\"path\":\"/spec/containers/0/imagePullPolicy\",\"value\":\"IfNotPresent\"},{\"op\":\"add\",\"path\":\"/spec/containers/0/terminationMessagePath\",\"value\":\"/dev/termination-log\"},{\"op\":\"add\",\"path\":\"/spec/containers/0/terminationMessagePolicy\",\"value\":\"File\"},{\"op\":\"add\",\"path\":\"/spec/dnsPolicy\",\"value\":\"ClusterFirst\"},{\"op\":\"add\",\"path\":\"/spec/enableServiceLinks\",\"value\":true},{\"op\":\"add\",\"path\":\"/spec/preemptionPolicy\",\"value\":\"PreemptLowerPriority\"},{\"op\":\"add\",\"path\":\"/spec/priority\",\"value\":0},{\"op\":\"add\",\"path\":\"/spec/restartPolicy\",\"value\":\"Always\"},{\"op\":\"add\",\"path\":\"/spec/schedulerName\",\"value\":\"default-scheduler\"},{\"op\":\"add\",\"path\":\"/spec/securityContext\",\"value\":{}},{\"op\":\"add\",\"path\":\"/spec/terminationGracePeriodSeconds\",\"value\":30},{\"op\":\"add\",\"path\":\"/spec/tolerations\",\"value\":[{\"effect\":\"NoExecute\",\"key\":\"node.kubernetes.io/not-ready\",\"operator\":\"Exists\",\"tolerationSeconds\":300},{\"effect\":\"NoExecute\",\"key\":\"node.kubernetes.io/unreachable\",\"operator\":\"Exists\",\"tolerationSeconds\":300}]}]"
    provreq/template-digest: "53c2b89c8dc0fc0afc4155536dc8a512b61e6a2b"
  creationTimestamp: "2026-12-31T11:51:34Z"
  generation: 1
  labels:
    provreq/provision: train
  name: ppt-train-1-node
  namespace: test-8
  ownerReferences:
  - apiVersion: autoscaling.x-k8s.io/v1
    controller: true
    kind: ProvisioningRequest
    name: train-1
    uid: abc3ac9d-ad56-4875-8889-38a033395a89
  resourceVersion: "335"
  uid: "3278fab3-e7aa-40a3-8ba4-2ab79feb04bd"
template:
  metadata:
    labels:
      batch.kubernetes.io/job-name: tune-node-0
      job-name: tune-node-0
      jobset.sigs.k8s.io/group-name: default
      jobset.sigs.k8s.io/job-index: "0"
      jobset.sigs.k8s.io/jobset-name: tune
      jobset.sigs.k8s.io/replicatedjob-name: node
      jobset.sigs.k8s.io/replicatedjob-replicas: "1"
  spec:
    containers:
    - image: example.com/t:1
      imagePullPolicy: IfNotPresent
      name: node
      resources:
        limits:
          nvidia.com/gpu: "8"
        requests:
          nvidia.com/gpu: "8"
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
