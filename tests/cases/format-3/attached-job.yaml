# What release e7b5fa7 left on kube-apiserver 1.34.3. It stands for stored data, so never update it.
apiVersion: batch/v1
kind: Job
metadata:
  creationTimestamp: "2026-12-31T11:51:21Z"
  generation: 2
  labels:
    batch.kubernetes.io/controller-uid: "5871f9c4-6b4f-480b-8806-504d71607860"
    batch.kubernetes.io/job-name: train
    controller-uid: "5871f9c4-6b4f-480b-8806-504d71607860"
    job-name: train
  name: train
  namespace: test-6
  resourceVersion: "317"
  uid: "5871f9c4-6b4f-480b-8806-504d71607860"
spec:
  backoffLimit: 6
  completionMode: NonIndexed
  completions: 3
  manualSelector: false
  parallelism: 3
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: "5871f9c4-6b4f-480b-8806-504d71607860"
  suspend: false
  template:
    metadata:
      annotations:
        autoscaling.x-k8s.io/consume-provisioning-request: train-1
        autoscaling.x-k8s.io/provisioning-class-name: best-effort-atomic-scale-up.autoscaling.x-k8s.io
        provreq/attached: "{\"made\":{\"annotations\":\"absent\",\"tolerations\":\"absent\"},\"nodeSelector\":{\"gpu\":\"a100\"},\"selectedBefore\":{\"gpu\":\"any\"},\"tolerations\":[{\"key\":\"a100\",\"operator\":\"Exists\"}]}"
      labels:
        batch.kubernetes.io/controller-uid: "5871f9c4-6b4f-480b-8806-504d71607860"
        batch.kubernetes.io/job-name: train
        controller-uid: "5871f9c4-6b4f-480b-8806-504d71607860"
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
        gpu: a100
      restartPolicy: Never
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
      tolerations:
      - key: a100
        operator: Exists
status:
  active: 3
  conditions:
  - lastProbeTime: "2026-12-31T11:51:28Z"
    lastTransitionTime: "2026-12-31T11:51:28Z"
    message: ""
    reason: JobResumed
    status: "False"
    type: Suspended
  ready: 3
  startTime: "2026-12-31T11:51:28Z"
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
    provreq/place: "{\"alternative\":\"a100\",\"firstAsked\":\"2026-12-31T11:51:21Z\",\"isOver\":false,\"part\":null,\"readFrom\":0,\"repeats\":0,\"since\":\"2026-12-31T11:51:23Z\",\"uncounted\":0}"
    provreq/pods-digest: a485d8b623e7aeff9465f36cfe9806bfcb159213
    provreq/retried: "true"
    provreq/spec-digest: "7041dc10cfc092cd0ee7bd1d909696d8ab3d6c6a"
  creationTimestamp: "2026-12-31T11:51:23Z"
  generation: 1
  labels:
    provreq/provision: train
    provreq/search: train
  name: train-1
  namespace: test-6
  ownerReferences:
  - apiVersion: batch/v1
    controller: true
    kind: Job
    name: train
    uid: "5871f9c4-6b4f-480b-8806-504d71607860"
  resourceVersion: "294"
  uid: fb0441ba-612a-4dd4-b8f9-2ee825913475
spec:
  podSets:
  - count: 3
    podTemplateRef:
      name: ppt-train-1-main-3fc564b3
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
status:
  conditions:
  - lastTransitionTime: "2026-12-31T11:51:27Z"
    message: ""
    reason: CapacityIsFound
    status: "True"
    type: Provisioned
---
apiVersion: v1
kind: PodTemplate
metadata:
  annotations:
    provreq/dry-run-changes: "[{\"op\":\"add\",\"path\":\"/spec/enableServiceLinks\",\"value\":true},{\"op\":\"add\",\"path\":\"/spec/preemptionPolicy\",\"value\":\"PreemptLowerPriority\"},{\"op\":\"add\",\"path\":\"/spec/priority\",\"value\":0},{\"op\":\"add\",\"path\":\"/spec/tolerations/1\",\"value\":{\"effect\":\"NoExecute\",\"key\":\"node.kubernetes.io/not-ready\",\"operator\":\"Exists\",\"tolerationSeconds\":300}},{\"op\":\"add\",\"path\":\"/spec/tolerations/2\",\"value\":{\"effect\":\"NoExecute\",\"key\":\"node.kubernetes.io/unreachable\",\"operator\":\"Exists\",\"tolerationSeconds\":300}}]"
    provreq/template-digest: "7c71df904a24279dfe032703ed015a508f56f06b"
  creationTimestamp: "2026-12-31T11:51:23Z"
  generation: 1
  labels:
    provreq/provision: train
  name: ppt-train-1-main-3fc564b3
  namespace: test-6
  ownerReferences:
  - apiVersion: autoscaling.x-k8s.io/v1
    controller: true
    kind: ProvisioningRequest
    name: train-1
    uid: fb0441ba-612a-4dd4-b8f9-2ee825913475
  resourceVersion: "293"
  uid: "3f8f55c6-79be-44ae-9412-ccd0b9d32d7c"
template:
  metadata:
    labels:
      batch.kubernetes.io/controller-uid: "5871f9c4-6b4f-480b-8806-504d71607860"
      batch.kubernetes.io/job-name: train
      controller-uid: "5871f9c4-6b4f-480b-8806-504d71607860"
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
kind: Pod
metadata:
  annotations:
    autoscaling.x-k8s.io/consume-provisioning-request: train-1
    autoscaling.x-k8s.io/provisioning-class-name: best-effort-atomic-scale-up.autoscaling.x-k8s.io
    provreq/attached: "{\"made\":{\"annotations\":\"absent\",\"tolerations\":\"absent\"},\"nodeSelector\":{\"gpu\":\"a100\"},\"selectedBefore\":{\"gpu\":\"any\"},\"tolerations\":[{\"key\":\"a100\",\"operator\":\"Exists\"}]}"
  creationTimestamp: "2026-12-31T11:51:28Z"
  finalizers:
  - batch.kubernetes.io/job-tracking
  generateName: train-
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: "5871f9c4-6b4f-480b-8806-504d71607860"
    batch.kubernetes.io/job-name: train
    controller-uid: "5871f9c4-6b4f-480b-8806-504d71607860"
    job-name: train
  name: train-82tpt
  namespace: test-6
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: train
    uid: "5871f9c4-6b4f-480b-8806-504d71607860"
  resourceVersion: "312"
  uid: "2e2027be-9138-45fd-b477-3af8377e2972"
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
  nodeName: node-0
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
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: null
    status: "True"
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: "2026-12-31T11:51:29Z"
    status: "True"
    type: PodScheduled
  phase: Running
  qosClass: Burstable
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    autoscaling.x-k8s.io/consume-provisioning-request: train-1
    autoscaling.x-k8s.io/provisioning-class-name: best-effort-atomic-scale-up.autoscaling.x-k8s.io
    provreq/attached: "{\"made\":{\"annotations\":\"absent\",\"tolerations\":\"absent\"},\"nodeSelector\":{\"gpu\":\"a100\"},\"selectedBefore\":{\"gpu\":\"any\"},\"tolerations\":[{\"key\":\"a100\",\"operator\":\"Exists\"}]}"
  creationTimestamp: "2026-12-31T11:51:28Z"
  finalizers:
  - batch.kubernetes.io/job-tracking
  generateName: train-
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: "5871f9c4-6b4f-480b-8806-504d71607860"
    batch.kubernetes.io/job-name: train
    controller-uid: "5871f9c4-6b4f-480b-8806-504d71607860"
    job-name: train
  name: train-l7w7c
  namespace: test-6
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: train
    uid: "5871f9c4-6b4f-480b-8806-504d71607860"
  resourceVersion: "314"
  uid: "26a4062e-99cb-4c87-91b7-e7fa3fa4a45d"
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
  nodeName: node-1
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
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: null
    status: "True"
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: "2026-12-31T11:51:29Z"
    status: "True"
    type: PodScheduled
  phase: Running
  qosClass: Burstable
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    autoscaling.x-k8s.io/consume-provisioning-request: train-1
    autoscaling.x-k8s.io/provisioning-class-name: best-effort-atomic-scale-up.autoscaling.x-k8s.io
    provreq/attached: "{\"made\":{\"annotations\":\"absent\",\"tolerations\":\"absent\"},\"nodeSelector\":{\"gpu\":\"a100\"},\"selectedBefore\":{\"gpu\":\"any\"},\"tolerations\":[{\"key\":\"a100\",\"operator\":\"Exists\"}]}"
  creationTimestamp: "2026-12-31T11:51:28Z"
  finalizers:
  - batch.kubernetes.io/job-tracking
  generateName: train-
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: "5871f9c4-6b4f-480b-8806-504d71607860"
    batch.kubernetes.io/job-name: train
    controller-uid: "5871f9c4-6b4f-480b-8806-504d71607860"
    job-name: train
  name: train-vp5pw
  namespace: test-6
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: train
    uid: "5871f9c4-6b4f-480b-8806-504d71607860"
  resourceVersion: "316"
  uid: "12cb6908-e0ca-4054-8a0c-62873d63fa54"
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
  nodeName: node-2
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
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: null
    status: "True"
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: "2026-12-31T11:51:29Z"
    status: "True"
    type: PodScheduled
  phase: Running
  qosClass: Burstable
