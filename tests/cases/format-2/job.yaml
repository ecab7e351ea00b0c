# What release c27c90b left on kube-apiserver 1.34.3. It stands for stored data, so never update it.
apiVersion: batch/v1
kind: Job
metadata:
  creationTimestamp: '2026-12-29T11:20:28Z'
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: 42ead456-5ab5-4723-9a24-09d71924e3ea
    batch.kubernetes.io/job-name: train
    controller-uid: 42ead456-5ab5-4723-9a24-09d71924e3ea
    job-name: train
  name: train
  namespace: test-1
  resourceVersion: '233'
  uid: 42ead456-5ab5-4723-9a24-09d71924e3ea
spec:
  backoffLimit: 6
  completionMode: NonIndexed
  completions: 12
  manualSelector: false
  parallelism: 4
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: 42ead456-5ab5-4723-9a24-09d71924e3ea
  suspend: true
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: 42ead456-5ab5-4723-9a24-09d71924e3ea
        batch.kubernetes.io/job-name: train
        controller-uid: 42ead456-5ab5-4723-9a24-09d71924e3ea
        job-name: train
    spec:
      containers:
      - image: example.com/trainer:1
        imagePullPolicy: IfNotPresent
        name: trainer
        resources:
          limits:
            nvidia.com/gpu: '1'
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Never
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status: {}
---
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata:
  annotations:
    provreq/attempt: '1'
    provreq/needs-digests: '8753367168'
    provreq/pods-digest: 912047fdd02b23b3a77e9fc68e58307a2eb92baa
    provreq/spec-digest: a57daf52f8ffe5612ad2e1c46677196243382bb5
  creationTimestamp: '2026-12-29T11:20:28Z'
  generation: 1
  labels:
    provreq/provision: train
  name: train-1
  namespace: test-1
  ownerReferences:
  - apiVersion: batch/v1
    controller: true
    kind: Job
    name: train
    uid: 42ead456-5ab5-4723-9a24-09d71924e3ea
  resourceVersion: '235'
  uid: e9f2713f-f5e0-4804-94a0-fb3a064c6444
spec:
  podSets:
  - count: 4
    podTemplateRef:
      name: ppt-train-1-main
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
---
apiVersion: v1
kind: PodTemplate
metadata:
  annotations:
    provreq/dry-run-changes: '[{"op":"add","path":"/metadata/annotations","value":{"kubernetes.io/limit-ranger":"LimitRanger plugin set: cpu request for container trainer"}},{"op":"add","path":"/spec/containers/0/resources/requests/cpu","value":"3"},{"op":"add","path":"/spec/enableServiceLinks","value":true},{"op":"add","path":"/spec/preemptionPolicy","value":"PreemptLowerPriority"},{"op":"add","path":"/spec/priority","value":0},{"op":"add","path":"/spec/tolerations","value":[{"effect":"NoExecute","key":"node.kubernetes.io/not-ready","operator":"Exists","tolerationSeconds":300},{"effect":"NoExecute","key":"node.kubernetes.io/unreachable","operator":"Exists","tolerationSeconds":300}]}]'
    provreq/template-digest: 45131901ee833eb4a173ca92f17ad7d05ca81e24
  creationTimestamp: '2026-12-29T11:20:28Z'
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
    uid: e9f2713f-f5e0-4804-94a0-fb3a064c6444
  resourceVersion: '236'
  uid: 494a95db-a45b-4489-85be-7e311fcf8819
template:
  metadata:
    annotations:
      kubernetes.io/limit-ranger: 'LimitRanger plugin set: cpu request for container trainer'
    labels:
      batch.kubernetes.io/controller-uid: 42ead456-5ab5-4723-9a24-09d71924e3ea
      batch.kubernetes.io/job-name: train
      controller-uid: 42ead456-5ab5-4723-9a24-09d71924e3ea
      job-name: train
  spec:
    containers:
    - image: example.com/trainer:1
      imagePullPolicy: IfNotPresent
      name: trainer
      resources:
        limits:
          nvidia.com/gpu: '1'
        requests:
          cpu: '3'
          nvidia.com/gpu: '1'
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
