# What release e7b5fa7 left on kube-apiserver 1.34.3. It stands for stored data, so never update it.
apiVersion: batch/v1
kind: Job
metadata:
  creationTimestamp: "2026-12-31T11:51:11Z"
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: cbdee609-3bb9-48c8-aad2-a733a2bb8503
    batch.kubernetes.io/job-name: scratch
    controller-uid: cbdee609-3bb9-48c8-aad2-a733a2bb8503
    job-name: scratch
  name: scratch
  namespace: test-1
  resourceVersion: "241"
  uid: cbdee609-3bb9-48c8-aad2-a733a2bb8503
spec:
  backoffLimit: 6
  completionMode: NonIndexed
  completions: 3
  manualSelector: false
  parallelism: 3
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: cbdee609-3bb9-48c8-aad2-a733a2bb8503
  suspend: true
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: cbdee609-3bb9-48c8-aad2-a733a2bb8503
        batch.kubernetes.io/job-name: scratch
        controller-uid: cbdee609-3bb9-48c8-aad2-a733a2bb8503
        job-name: scratch
    spec:
      containers:
      - image: example.com/app:1
        imagePullPolicy: IfNotPresent
        name: main
        resources:
          requests:
            cpu: "1"
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        volumeMounts:
        - mountPath: /data
          name: data
      dnsPolicy: ClusterFirst
      restartPolicy: Never
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
      volumes:
      - ephemeral:
          volumeClaimTemplate:
            metadata: {}
            spec:
              accessModes:
              - ReadWriteOnce
              resources:
                requests:
                  storage: "1Gi"
              volumeMode: Filesystem
        name: data
status:
  conditions:
  - lastProbeTime: "2026-12-31T11:51:11Z"
    lastTransitionTime: "2026-12-31T11:51:11Z"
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
    provreq/needs-digests: "5f65ec0b8d"
    provreq/pods-digest: dcbbdbb4506306be8ef4d94670c7cca6899202dc
    provreq/retried: "true"
    provreq/spec-digest: "328fde72a209c7842f941954ae5f48c99b16aca2"
  creationTimestamp: "2026-12-31T11:51:12Z"
  generation: 1
  labels:
    provreq/provision: train
  name: train-1
  namespace: test-1
  ownerReferences:
  - apiVersion: batch/v1
    controller: true
    kind: Job
    name: scratch
    uid: cbdee609-3bb9-48c8-aad2-a733a2bb8503
  resourceVersion: "243"
  uid: "3c8550ee-bd40-40d4-9a52-b72942eed8eb"
spec:
  podSets:
  - count: 3
    podTemplateRef:
      name: ppt-train-1-main
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
---
apiVersion: v1
kind: PodTemplate
metadata:
  annotations:
    provreq/dry-run-changes: "[{\"op\":\"remove\",\"path\":\"/spec/containers/0/volumeMounts\"},{\"op\":\"add\",\"path\":\"/spec/enableServiceLinks\",\"value\":true},{\"op\":\"add\",\"path\":\"/spec/preemptionPolicy\",\"value\":\"PreemptLowerPriority\"},{\"op\":\"add\",\"path\":\"/spec/priority\",\"value\":0},{\"op\":\"add\",\"path\":\"/spec/tolerations\",\"value\":[{\"effect\":\"NoExecute\",\"key\":\"node.kubernetes.io/not-ready\",\"operator\":\"Exists\",\"tolerationSeconds\":300},{\"effect\":\"NoExecute\",\"key\":\"node.kubernetes.io/unreachable\",\"operator\":\"Exists\",\"tolerationSeconds\":300}]}]"
    provreq/left-out-volumes: "{\"data\":null}"
    provreq/template-digest: "52a50492af931f3169d8200fd8f7c319c915bcf1"
  creationTimestamp: "2026-12-31T11:51:11Z"
  generation: 1
  labels:
    provreq/provision: train
  name: ppt-train-1-main
  namespace: test-1
  ownerReferences:
  - apiVersion: autoscaling.x-k8s.io/v1
    controller: true
    kind: ProvisioningRequest
    name: train-1
    uid: "3c8550ee-bd40-40d4-9a52-b72942eed8eb"
  resourceVersion: "244"
  uid: "59df258a-6e43-48b6-a9a5-f431c93ce17e"
template:
  metadata:
    labels:
      batch.kubernetes.io/controller-uid: cbdee609-3bb9-48c8-aad2-a733a2bb8503
      batch.kubernetes.io/job-name: scratch
      controller-uid: cbdee609-3bb9-48c8-aad2-a733a2bb8503
      job-name: scratch
  spec:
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
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Never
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
