# What release e7b5fa7 left on kube-apiserver 1.34.3. It stands for stored data, so never update it.
apiVersion: batch/v1
kind: Job
metadata:
  creationTimestamp: "2026-12-31T11:51:14Z"
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: "9fe15262-b651-45ec-aebf-470114421ecf"
    batch.kubernetes.io/job-name: train
    controller-uid: "9fe15262-b651-45ec-aebf-470114421ecf"
    job-name: train
  name: train
  namespace: test-3
  resourceVersion: "254"
  uid: "9fe15262-b651-45ec-aebf-470114421ecf"
spec:
  backoffLimit: 6
  completionMode: NonIndexed
  completions: 3
  manualSelector: false
  parallelism: 3
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: "9fe15262-b651-45ec-aebf-470114421ecf"
  suspend: true
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: "9fe15262-b651-45ec-aebf-470114421ecf"
        batch.kubernetes.io/job-name: train
        controller-uid: "9fe15262-b651-45ec-aebf-470114421ecf"
        job-name: train
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector:
              matchLabels:
                batch.kubernetes.io/job-name: train
            topologyKey: kubernetes.io/hostname
      containers:
      - image: example.com/app:1
        imagePullPolicy: IfNotPresent
        name: main
        resources:
          requests:
            cpu: "1"
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      nodeSelector:
        gpu: any
      restartPolicy: Never
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status:
  conditions:
  - lastProbeTime: "2026-12-31T11:51:14Z"
    lastTransitionTime: "2026-12-31T11:51:14Z"
    message: ""
    reason: JobSuspended
    status: "True"
    type: Suspended
  ready: 0
  terminating: 0
  uncountedTerminatedPods: {}
---
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata:
  annotations:
    provreq/attempt: "1"
    provreq/format: "3"
    provreq/needs-digests: b17c42001c
    provreq/place: "{\"alternative\":\"a100\",\"firstAsked\":\"2026-12-31T11:51:14Z\",\"isOver\":false,\"part\":null,\"readFrom\":0,\"repeats\":0,\"since\":\"2026-12-31T11:51:16Z\",\"uncounted\":0}"
    provreq/pods-digest: "24375e9171fa87cef12ec34ddfc88b7ebea47d2c"
    provreq/retried: "true"
    provreq/spec-digest: "7041dc10cfc092cd0ee7bd1d909696d8ab3d6c6a"
  creationTimestamp: "2026-12-31T11:51:16Z"
  generation: 1
  labels:
    provreq/provision: train
    provreq/search: train
  name: train-1
  namespace: test-3
  ownerReferences:
  - apiVersion: batch/v1
    controller: true
    kind: Job
    name: train
    uid: "9fe15262-b651-45ec-aebf-470114421ecf"
  resourceVersion: "262"
  uid: "6cc70a38-cad8-4b25-9f31-ab6c9ad95249"
spec:
  podSets:
  - count: 3
    podTemplateRef:
      name: ppt-train-1-main-3fc564b3
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
---
apiVersion: v1
kind: PodTemplate
metadata:
  annotations:
    provreq/dry-run-changes: "[{\"op\":\"add\",\"path\":\"/spec/enableServiceLinks\",\"value\":true},{\"op\":\"add\",\"path\":\"/spec/preemptionPolicy\",\"value\":\"PreemptLowerPriority\"},{\"op\":\"add\",\"path\":\"/spec/priority\",\"value\":0},{\"op\":\"add\",\"path\":\"/spec/tolerations/1\",\"value\":{\"effect\":\"NoExecute\",\"key\":\"node.kubernetes.io/not-ready\",\"operator\":\"Exists\",\"tolerationSeconds\":300}},{\"op\":\"add\",\"path\":\"/spec/tolerations/2\",\"value\":{\"effect\":\"NoExecute\",\"key\":\"node.kubernetes.io/unreachable\",\"operator\":\"Exists\",\"tolerationSeconds\":300}}]"
    provreq/template-digest: "697e031ef6830436019ee6975b989b89bd89c9ee"
  creationTimestamp: "2026-12-31T11:51:16Z"
  generation: 1
  labels:
    provreq/provision: train
  name: ppt-train-1-main-3fc564b3
  namespace: test-3
  ownerReferences:
  - apiVersion: autoscaling.x-k8s.io/v1
    controller: true
    kind: ProvisioningRequest
    name: train-1
    uid: "6cc70a38-cad8-4b25-9f31-ab6c9ad95249"
  resourceVersion: "263"
  uid: "1b61b40e-683b-4d50-997b-764b9b42134d"
template:
  metadata:
    labels:
      batch.kubernetes.io/controller-uid: "9fe15262-b651-45ec-aebf-470114421ecf"
      batch.kubernetes.io/job-name: train
      controller-uid: "9fe15262-b651-45ec-aebf-470114421ecf"
      job-name: train
  spec:
    affinity:
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchLabels:
              batch.kubernetes.io/job-name: train
          topologyKey: kubernetes.io/hostname
    containers:
    - image: example.com/app:1
      imagePullPolicy: IfNotPresent
      name: main
      resources:
        requests:
          cpu: "1"
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeSelector:
      gpu: a100
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Never
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
    tolerations:
    - key: a100
      operator: Exists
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
    provreq/place: "{\"alternative\":\"a100\",\"firstAsked\":\"2026-12-31T11:51:14Z\",\"isOver\":false,\"part\":null,\"readFrom\":0,\"repeats\":0,\"since\":\"2026-12-31T11:51:16Z\",\"uncounted\":0}"
  creationTimestamp: "2026-12-31T11:51:16Z"
  generation: 1
  name: provreq-bookmark-train
  namespace: test-3
  ownerReferences:
  - apiVersion: batch/v1
    controller: true
    kind: Job
    name: train
    uid: "9fe15262-b651-45ec-aebf-470114421ecf"
  resourceVersion: "258"
  uid: "664efd46-8300-4c76-944d-00140bc502d9"
template:
  metadata:
    labels:
      batch.kubernetes.io/controller-uid: "9fe15262-b651-45ec-aebf-470114421ecf"
      batch.kubernetes.io/job-name: train
      controller-uid: "9fe15262-b651-45ec-aebf-470114421ecf"
      job-name: train
  spec:
    affinity:
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchLabels:
              batch.kubernetes.io/job-name: train
          topologyKey: kubernetes.io/hostname
    containers:
    - image: example.com/app:1
      imagePullPolicy: IfNotPresent
      name: main
      resources:
        requests:
          cpu: "1"
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    nodeSelector:
      gpu: h100
    restartPolicy: Never
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
    tolerations:
    - key: h100
      operator: Exists
