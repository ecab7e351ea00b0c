# What release e7b5fa7 left on kube-apiserver 1.34.3. It stands for stored data, so never update it.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  creationTimestamp: "2026-12-31T11:51:09Z"
  generation: 1
  name: ring
  namespace: test-0
  resourceVersion: "233"
  uid: "6a1ab173-f1ef-42d2-99b4-7a9affdc4204"
spec:
  replicatedJobs:
  - name: w
    template:
      spec:
        completions: 3
        parallelism: 3
        template:
          spec:
            affinity:
              podAntiAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                - labelSelector:
                    matchLabels:
                      jobset.sigs.k8s.io/jobset-name: ring
                  topologyKey: kubernetes.io/hostname
            containers:
            - image: example.com/app:1
              name: main
              resources:
                requests:
                  cpu: "1"
            restartPolicy: Never
  suspend: true
---
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata:
  annotations:
    provreq/attempt: "1"
    provreq/format: "3"
    provreq/needs-digests: "5b184f7e77"
    provreq/pods-digest: ab7d86fdf5346c3f0ab33ca99900e48464f64dc1
    provreq/retried: "true"
    provreq/spec-digest: "38ec594cf44bed57e79cfd7146ea1c9d30564910"
  creationTimestamp: "2026-12-31T11:51:09Z"
  generation: 1
  labels:
    provreq/provision: train
  name: train-1
  namespace: test-0
  ownerReferences:
  - apiVersion: jobset.x-k8s.io/v1alpha2
    controller: true
    kind: JobSet
    name: ring
    uid: "6a1ab173-f1ef-42d2-99b4-7a9affdc4204"
  resourceVersion: "235"
  uid: "4958a1d6-3ab9-4d0a-9026-6d74dc200291"
spec:
  podSets:
  - count: 3
    podTemplateRef:
      name: ppt-train-1-w
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
---
apiVersion: v1
kind: PodTemplate
metadata:
  annotations:
    provreq/dry-run-changes: "[{\"op\":\"add\",\"path\":\"/spec/containers/0/imagePullPolicy\",\"value\":\"IfNotPresent\"},{\"op\":\"add\",\"path\":\"/spec/containers/0/terminationMessagePath\",\"value\":\"/dev/termination-log\"},{\"op\":\"add\",\"path\":\"/spec/containers/0/terminationMessagePolicy\",\"value\":\"File\"},{\"op\":\"add\",\"path\":\"/spec/dnsPolicy\",\"value\":\"ClusterFirst\"},{\"op\":\"add\",\"path\":\"/spec/enableServiceLinks\",\"value\":true},{\"op\":\"add\",\"path\":\"/spec/preemptionPolicy\",\"value\":\"PreemptLowerPriority\"},{\"op\":\"add\",\"path\":\"/spec/priority\",\"value\":0},{\"op\":\"add\",\"path\":\"/spec/schedulerName\",\"value\":\"default-scheduler\"},{\"op\":\"add\",\"path\":\"/spec/securityContext\",\"value\":{}},{\"op\":\"add\",\"path\":\"/spec/terminationGracePeriodSeconds\",\"value\":30},{\"op\":\"add\",\"path\":\"/spec/tolerations\",\"value\":[{\"effect\":\"NoExecute\",\"key\":\"node.kubernetes.io/not-ready\",\"operator\":\"Exists\",\"tolerationSeconds\":300},{\"effect\":\"NoExecute\",\"key\":\"node.kubernetes.io/unreachable\",\"operator\":\"Exists\",\"tolerationSeconds\":300}]}]"
    provreq/template-digest: be82397015ef47d1554e5bd6e0abee5d2b45e681
  creationTimestamp: "2026-12-31T11:51:09Z"
  generation: 1
  labels:
    provreq/provision: train
  name: ppt-train-1-w
  namespace: test-0
  ownerReferences:
  - apiVersion: autoscaling.x-k8s.io/v1
    controller: true
    kind: ProvisioningRequest
    name: train-1
    uid: "4958a1d6-3ab9-4d0a-9026-6d74dc200291"
  resourceVersion: "236"
  uid: "99ca9fcc-b3ec-44d6-a5b9-b1e5e8a6f95e"
template:
  metadata:
    labels:
      batch.kubernetes.io/job-name: ring-w-0
      job-name: ring-w-0
      jobset.sigs.k8s.io/group-name: default
      jobset.sigs.k8s.io/job-index: "0"
      jobset.sigs.k8s.io/jobset-name: ring
      jobset.sigs.k8s.io/replicatedjob-name: w
      jobset.sigs.k8s.io/replicatedjob-replicas: "1"
  spec:
    affinity:
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchLabels:
              jobset.sigs.k8s.io/jobset-name: ring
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
