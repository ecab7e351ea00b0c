# What release e7b5fa7 left on kube-apiserver 1.34.3. It stands for stored data, so never update it.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  creationTimestamp: "2026-12-31T11:51:21Z"
  generation: 1
  name: train
  namespace: test-4
  resourceVersion: "265"
  uid: "669936dd-1eea-4226-8e13-c14a25076419"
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
    provreq/needs-digests: "0c7795955c"
    provreq/place: "{\"alternative\":null,\"firstAsked\":null,\"isOver\":false,\"part\":null,\"readFrom\":0,\"repeats\":0,\"since\":null,\"uncounted\":0}"
    provreq/pods-digest: f840e2d89a1bdeb71355537c0c2bb119c43c3719
    provreq/retried: "true"
    provreq/spec-digest: "1dd1e6026bab444495bdeb243c3810c1b2570b39"
  creationTimestamp: "2026-12-31T11:51:21Z"
  generation: 1
  labels:
    provreq/provision: train
    provreq/search: train
  name: train-1
  namespace: test-4
  ownerReferences:
  - apiVersion: jobset.x-k8s.io/v1alpha2
    controller: true
    kind: JobSet
    name: train
    uid: "669936dd-1eea-4226-8e13-c14a25076419"
  resourceVersion: "269"
  uid: "94e8b021-9af5-4985-bfea-080a6b6fa3c1"
spec:
  podSets:
  - count: 2
    podTemplateRef:
      name: ppt-train-1-worker
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
status:
  conditions:
  - lastTransitionTime: "2026-12-31T11:51:21Z"
    message: ""
    reason: CapacityIsFound
    status: "True"
    type: Provisioned
---
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata:
  annotations:
    provreq/attempt: "1"
    provreq/format: "3"
    provreq/needs-digests: "74dc6d0400"
    provreq/place: "{\"alternative\":null,\"firstAsked\":\"2026-12-31T11:51:21Z\",\"isOver\":false,\"part\":null,\"readFrom\":0,\"repeats\":0,\"since\":\"2026-12-31T11:51:21Z\",\"uncounted\":0}"
    provreq/pods-digest: c573c661f2fbacf36d55fe90d8af0307613648b5
    provreq/retried: "true"
    provreq/spec-digest: "9c4f5fc8768b20ecde490412154dc551f9162462"
  creationTimestamp: "2026-12-31T11:51:21Z"
  generation: 1
  labels:
    provreq/provision: train-launcher
    provreq/search: train
  name: train-launcher-1
  namespace: test-4
  ownerReferences:
  - apiVersion: jobset.x-k8s.io/v1alpha2
    controller: true
    kind: JobSet
    name: train
    uid: "669936dd-1eea-4226-8e13-c14a25076419"
  resourceVersion: "271"
  uid: "6f69b62c-b272-44ca-8548-0bebee2ca29e"
spec:
  podSets:
  - count: 1
    podTemplateRef:
      name: ppt-train-launcher-1-launcher
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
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
  namespace: test-4
  ownerReferences:
  - apiVersion: autoscaling.x-k8s.io/v1
    controller: true
    kind: ProvisioningRequest
    name: train-1
    uid: "94e8b021-9af5-4985-bfea-080a6b6fa3c1"
  resourceVersion: "268"
  uid: f5b49e72-fc95-4336-8e83-0046da833b64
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
    provreq/provision: train-launcher
  name: ppt-train-launcher-1-launcher
  namespace: test-4
  ownerReferences:
  - apiVersion: autoscaling.x-k8s.io/v1
    controller: true
    kind: ProvisioningRequest
    name: train-launcher-1
    uid: "6f69b62c-b272-44ca-8548-0bebee2ca29e"
  resourceVersion: "272"
  uid: "4f77bc24-3749-4ffb-b53f-50d97ec5cd0b"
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
