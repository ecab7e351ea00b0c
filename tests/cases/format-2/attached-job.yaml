# What release c27c90b left on kube-apiserver 1.34.3. It stands for stored data, so never update it.
apiVersion: batch/v1
kind: Job
metadata:
  creationTimestamp: '2026-12-29T11:20:33Z'
  generation: 2
  labels:
    batch.kubernetes.io/controller-uid: 961a3b91-1d87-4f5b-bdbc-ac4bd860c75b
    batch.kubernetes.io/job-name: train
    controller-uid: 961a3b91-1d87-4f5b-bdbc-ac4bd860c75b
    job-name: train
  name: train
  namespace: test-3
  resourceVersion: '252'
  uid: 961a3b91-1d87-4f5b-bdbc-ac4bd860c75b
spec:
  backoffLimit: 6
  completionMode: NonIndexed
  completions: 12
  manualSelector: false
  parallelism: 4
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: 961a3b91-1d87-4f5b-bdbc-ac4bd860c75b
  suspend: false
  template:
    metadata:
      annotations:
        autoscaling.x-k8s.io/consume-provisioning-request: train-1
        autoscaling.x-k8s.io/provisioning-class-name: best-effort-atomic-scale-up.autoscaling.x-k8s.io
        provreq/attached: '{"made":{"annotations":"absent","nodeSelector":"absent"},"nodeSelector":{"example.com/pool":"gpus-7"}}'
      labels:
        batch.kubernetes.io/controller-uid: 961a3b91-1d87-4f5b-bdbc-ac4bd860c75b
        batch.kubernetes.io/job-name: train
        controller-uid: 961a3b91-1d87-4f5b-bdbc-ac4bd860c75b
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
      nodeSelector:
        example.com/pool: gpus-7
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
    provreq/pods-digest: 0354a056820a0bb5f98846f9b3427db08d494ec1
    provreq/spec-digest: a57daf52f8ffe5612ad2e1c46677196243382bb5
  creationTimestamp: '2026-12-29T11:20:33Z'
  generation: 1
  labels:
    provreq/provision: train
  name: train-1
  namespace: test-3
  ownerReferences:
  - apiVersion: batch/v1
    controller: true
    kind: Job
    name: train
    uid: 961a3b91-1d87-4f5b-bdbc-ac4bd860c75b
  resourceVersion: '251'
  uid: d3e98171-6083-4014-a9c8-6704b64bdde9
spec:
  podSets:
  - count: 4
    podTemplateRef:
      name: ppt-train-1-main
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
status:
  conditions:
  - lastTransitionTime: '2026-12-29T11:20:33Z'
    message: ''
    reason: CapacityIsProvisioned
    status: 'True'
    type: Provisioned
  provisioningClassDetails:
    Pool: gpus-7
---
apiVersion: v1
kind: PodTemplate
metadata:
  annotations:
    provreq/dry-run-changes: '[{"op":"add","path":"/metadata/annotations","value":{"kubernetes.io/limit-ranger":"LimitRanger plugin set: cpu request for container trainer"}},{"op":"add","path":"/spec/containers/0/resources/requests/cpu","value":"3"},{"op":"add","path":"/spec/enableServiceLinks","value":true},{"op":"add","path":"/spec/preemptionPolicy","value":"PreemptLowerPriority"},{"op":"add","path":"/spec/priority","value":0},{"op":"add","path":"/spec/tolerations","value":[{"effect":"NoExecute","key":"node.kubernetes.io/not-ready","operator":"Exists","tolerationSeconds":300},{"effect":"NoExecute","key":"node.kubernetes.io/unreachable","operator":"Exists","tolerationSeconds":300}]}]'
    provreq/template-digest: 8fb5ba53c1ddda283468d37c17966e917435e36b
  creationTimestamp: '2026-12-29T11:20:33Z'
  generation: 1
  labels:
    provreq/provision: train
  name: ppt-train-1-main
  namespace: test-3
  ownerReferences:
  - apiVersion: autoscaling.x-k8s.io/v1
    controller: true
    kind: ProvisioningRequest
    name: train-1
    uid: d3e98171-6083-4014-a9c8-6704b64bdde9
  resourceVersion: '250'
  uid: c39df0a7-11e5-42f5-b3b6-592f42af7c7e
template:
  metadata:
    annotations:
      kubernetes.io/limit-ranger: 'LimitRanger plugin set: cpu request for container trainer'
    labels:
      batch.kubernetes.io/controller-uid: 961a3b91-1d87-4f5b-bdbc-ac4bd860c75b
      batch.kubernetes.io/job-name: train
      controller-uid: 961a3b91-1d87-4f5b-bdbc-ac4bd860c75b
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
