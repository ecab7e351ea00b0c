# What release bbf7421 left on kube-apiserver 1.34.3. It stands for stored data, so never update it.
apiVersion: batch/v1
kind: Job
metadata:
  creationTimestamp: "2026-12-25T15:56:30Z"
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: "04f6e432-1251-4fa2-b716-91063a95b1c7"
    batch.kubernetes.io/job-name: train
    controller-uid: "04f6e432-1251-4fa2-b716-91063a95b1c7"
    job-name: train
  name: train
  namespace: ml
  resourceVersion: "221"
  uid: "04f6e432-1251-4fa2-b716-91063a95b1c7"
spec:
  backoffLimit: 6
  completionMode: NonIndexed
  completions: 8
  manualSelector: false
  parallelism: 8
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: "04f6e432-1251-4fa2-b716-91063a95b1c7"
  suspend: false
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: "04f6e432-1251-4fa2-b716-91063a95b1c7"
        batch.kubernetes.io/job-name: train
        controller-uid: "04f6e432-1251-4fa2-b716-91063a95b1c7"
        job-name: train
    spec:
      containers:
      - image: example.com/trainer:1
        imagePullPolicy: IfNotPresent
        name: trainer
        resources:
          limits:
            nvidia.com/gpu: "1"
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
    provreq/attempt: "1"
  creationTimestamp: "2026-12-25T15:56:30Z"
  generation: 1
  labels:
    provreq/provision: train
  name: train-1
  namespace: ml
  ownerReferences:
  - apiVersion: batch/v1
    controller: true
    kind: Job
    name: train
    uid: "04f6e432-1251-4fa2-b716-91063a95b1c7"
  resourceVersion: "228"
  uid: "493e7428-8eb2-4dae-bc5f-e39810dc93da"
spec:
  parameters:
    team: vision
  podSets:
  - count: 1
    podTemplateRef:
      name: ppt-train-1-leader
  - count: 8
    podTemplateRef:
      name: ppt-train-1-workers
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
status:
  conditions:
  - lastTransitionTime: "2026-12-25T15:56:30Z"
    message: ""
    reason: Accepted
    status: "True"
    type: Accepted
  - lastTransitionTime: "2026-12-25T15:56:30Z"
    message: There is no room yet.
    reason: CapacityIsNotFound
    status: "False"
    type: Provisioned
---
apiVersion: v1
kind: PodTemplate
metadata:
  annotations:
    provreq/template-digest: c0f0bc4bd278fe7821bccf5c202fd015132e5baf
  creationTimestamp: "2026-12-25T15:56:30Z"
  generation: 1
  labels:
    provreq/provision: train
  name: ppt-train-1-leader
  namespace: ml
  ownerReferences:
  - apiVersion: autoscaling.x-k8s.io/v1
    controller: true
    kind: ProvisioningRequest
    name: train-1
    uid: "493e7428-8eb2-4dae-bc5f-e39810dc93da"
  resourceVersion: "225"
  uid: e77f62a4-4e40-4d71-93e2-45f9a5c9145a
template:
  metadata: {}
  spec:
    containers:
    - image: example.com/trainer:1
      imagePullPolicy: IfNotPresent
      name: trainer
      resources:
        limits:
          nvidia.com/gpu: "1"
        requests:
          nvidia.com/gpu: "1"
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Never
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
---
apiVersion: v1
kind: PodTemplate
metadata:
  annotations:
    provreq/template-digest: c0f0bc4bd278fe7821bccf5c202fd015132e5baf
  creationTimestamp: "2026-12-25T15:56:30Z"
  generation: 1
  labels:
    provreq/provision: train
  name: ppt-train-1-workers
  namespace: ml
  ownerReferences:
  - apiVersion: autoscaling.x-k8s.io/v1
    controller: true
    kind: ProvisioningRequest
    name: train-1
    uid: "493e7428-8eb2-4dae-bc5f-e39810dc93da"
  resourceVersion: "226"
  uid: c706bae6-6e9a-42f6-9be8-0b02682cccf1
template:
  metadata: {}
  spec:
    containers:
    - image: example.com/trainer:1
      imagePullPolicy: IfNotPresent
      name: trainer
      resources:
        limits:
          nvidia.com/gpu: "1"
        requests:
          nvidia.com/gpu: "1"
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Never
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
