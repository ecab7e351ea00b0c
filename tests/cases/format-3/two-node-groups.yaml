# What release e7b5fa7 left on kube-apiserver 1.34.3. It stands for stored data, so never update it.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  creationTimestamp: "2026-12-31T11:51:21Z"
  generation: 1
  name: train
  namespace: test-5
  resourceVersion: "274"
  uid: cc93e7c7-3863-4987-8d0f-e164cff88cb7
spec:
  replicatedJobs:
  - name: launcher
    template:
      spec:
        completions: 1
        parallelism: 1
        template:
          spec:
            containers:
            - image: i
              name: c
              resources: {}
            nodeSelector:
              gpu: none
  - name: worker
    template:
      spec:
        completions: 2
        parallelism: 2
        template:
          spec:
            containers:
            - image: i
              name: c
              resources:
                limits:
                  nvidia.com/gpu: "8"
            nodeSelector:
              gpu: any
  suspend: true
---
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata:
  annotations:
    provreq/attempt: "1"
    provreq/format: "3"
    provreq/needs-digests: "74dc6d0400,0c7795955c"
    provreq/pods-digest: ba6574a060b07a509683e38e910f8c461655ae42
    provreq/retried: "true"
    provreq/spec-digest: "0bd278baf3b879079c6cb405c5d23acaff4e429a"
  creationTimestamp: "2026-12-31T11:51:21Z"
  generation: 1
  labels:
    provreq/provision: train
  name: train-1
  namespace: test-5
  ownerReferences:
  - apiVersion: jobset.x-k8s.io/v1alpha2
    controller: true
    kind: JobSet
    name: train
    uid: cc93e7c7-3863-4987-8d0f-e164cff88cb7
  resourceVersion: "277"
  uid: "88060366-1d80-43fa-bee1-aebbd2440dd0"
spec:
  podSets:
  - count: 1
    podTemplateRef:
      name: ppt-train-1-launcher
  - count: 2
    podTemplateRef:
      name: ppt-train-1-worker
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
---
apiVersion: v1
kind: PodTemplate
metadata:
  annotations:
    provreq/dry-run-changes: "[{\"op\":\"add\",\"path\":\"/spec/containers/0/imagePullPolicy\",\"value\":\"Always\"},{\"op\":\"add\",\"path\":\"/spec/containers/0/terminationMessagePath\",\"value\":\"/dev/termination-log\"},{\"op\":\"add\",\"path\":\"/spec/containers/0/terminationMessagePolicy\",\"value\":\"File\"},{\"op\":\"add\",\"path\":\"/spec/dnsPolicy\",\"value\":\"ClusterFirst\"},{\"op\":\"add\",\"path\":\"/spec/enableServiceLinks\",\"value\":true},{\"op\":\"add\",\"path\":\"/spec/preemptionPolicy\",\"value\":\"PreemptLowerPriority\"},{\"op\":\"add\",\"path\":\"/spec/priority\",\"value\":0},{\"op\":\"add\",\"path\":\"/spec/restartPolicy\",\"value\":\"Always\"},{\"op\":\"add\",\"path\":\"/spec/schedulerName\",\"value\":\"default-scheduler\"},{\"op\":\"add\",\"path\":\"/spec/securityContext\",\"value\":{}},{\"op\":\"add\",\"path\":\"/spec/terminationGracePeriodSeconds\",\"value\":30},{\"op\":\"add\",\"path\":\"/spec/tolerations\",\"value\":[{\"effect\":\"NoExecute\",\"key\":\"node.kubernetes.io/not-ready\",\"operator\":\"Exists\",\"tolerationSeconds\":300},{\"effect\":\"NoExecute\",\"key\":\"node.kubernetes.io/unreachable\",\"operator\":\"Exists\",\"tolerationSeconds\":300}]}]"
    provreq/template-digest: "51a5022c840279f91cd9a3e48b06b889d23fea58"
  creationTimestamp: "2026-12-31T11:51:21Z"
  generation: 1
  labels:
    provreq/provision: train
  name: ppt-train-1-launcher
  namespace: test-5
  ownerReferences:
  - apiVersion: autoscaling.x-k8s.io/v1
    controller: true
    kind: ProvisioningRequest
    name: train-1
    uid: "88060366-1d80-43fa-bee1-aebbd2440dd0"
  resourceVersion: "278"
  uid: "06bc3c7b-e87c-45df-9be3-ebec63b7b62f"
template:
  metadata:
    labels:
      batch.kubernetes.io/job-name: train-launcher-0
      job-name: train-launcher-0
      jobset.sigs.k8s.io/group-name: default
      jobset.sigs.k8s.io/job-index: "0"
      jobset.sigs.k8s.io/jobset-name: train
      jobset.sigs.k8s.io/replicatedjob-name: launcher
      jobset.sigs.k8s.io/replicatedjob-replicas: "1"
  spec:
    containers:
    - image: i
      imagePullPolicy: Always
      name: c
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeSelector:
      gpu: none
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
---
apiVersion: v1
kind: PodTemplate
metadata:
  annotations:
    provreq/dry-run-changes: "[{\"op\":\"add\",\"path\":\"/spec/containers/0/imagePullPolicy\",\"value\":\"Always\"},{\"op\":\"add\",\"path\":\"/spec/containers/0/terminationMessagePath\",\"value\":\"/dev/termination-log\"},{\"op\":\"add\",\"path\":\"/spec/containers/0/terminationMessagePolicy\",\"value\":\"File\"},{\"op\":\"add\",\"path\":\"/spec/dnsPolicy\",\"value\":\"ClusterFirst\"},{\"op\":\"add\",\"path\":\"/spec/enableServiceLinks\",\"value\":true},{\"op\":\"add\",\"path\":\"/spec/preemptionPolicy\",\"value\":\"PreemptLowerPriority\"},{\"op\":\"add\",\"path\":\"/spec/priority\",\"value\":0},{\"op\":\"add\",\"path\":\"/spec/restartPolicy\",\"value\":\"Always\"},{\"op\":\"add\",\"path\":\"/spec/schedulerName\",\"value\":\"default-scheduler\"},{\"op\":\"add\",\"path\":\"/spec/securityContext\",\"value\":{}},{\"op\":\"add\",\"path\":\"/spec/terminationGracePeriodSeconds\",\"value\":30},{\"op\":\"add\",\"path\":\"/spec/tolerations\",\"value\":[{\"effect\":\"NoExecute\",\"key\":\"node.kubernetes.io/not-ready\",\"operator\":\"Exists\",\"tolerationSeconds\":300},{\"effect\":\"NoExecute\",\"key\":\"node.kubernetes.io/unreachable\",\"operator\":\"Exists\",\"tolerationSeconds\":300}]}]"
    provreq/template-digest: "44fda532dbce5ed451dcc3351c78f99c015270c3"
  creationTimestamp: "2026-12-31T11:51:21Z"
  generation: 1
  labels:
    provreq/provision: train
  name: ppt-train-1-worker
  namespace: test-5
  ownerReferences:
  - apiVersion: autoscaling.x-k8s.io/v1
    controller: true
    kind: ProvisioningRequest
    name: train-1
    uid: "88060366-1d80-43fa-bee1-aebbd2440dd0"
  resourceVersion: "279"
  uid: d6e81514-7aaa-4dc9-a107-750e4c8d6381
template:
  metadata:
    labels:
      batch.kubernetes.io/job-name: train-worker-0
      job-name: train-worker-0
      jobset.sigs.k8s.io/group-name: default
      jobset.sigs.k8s.io/job-index: "0"
      jobset.sigs.k8s.io/jobset-name: train
      jobset.sigs.k8s.io/replicatedjob-name: worker
      jobset.sigs.k8s.io/replicatedjob-replicas: "1"
  spec:
    containers:
    - image: i
      imagePullPolicy: Always
      name: c
      resources:
        limits:
          nvidia.com/gpu: "8"
        requests:
          nvidia.com/gpu: "8"
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeSelector:
      gpu: any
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
