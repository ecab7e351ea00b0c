# kubectl provreq get -f booking-over-unmarked.yaml ; the booking is over, though no condition says so, and the phase is not Provisioned
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata:
  name: late-1
  namespace: ml
  uid: late-1
  creationTimestamp: '2026-03-02T06:41:52Z'
  labels: {provreq/provision: late, provreq/search: train}
  annotations: {provreq/attempt: '1'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v2beta1, kind: MPIJob, name: train, uid: j, controller: true}
spec:
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
  podSets:
  - count: 1
    podTemplateRef: {name: t}
status:
  conditions:
  - {type: Accepted, status: 'True', reason: Accepted, message: '', lastTransitionTime: '2026-03-02T06:41:52Z'}
  - {type: Provisioned, status: 'True', reason: CapacityIsProvisioned, message: '', lastTransitionTime: '2026-03-02T06:41:52Z'}
