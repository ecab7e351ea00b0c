# Runs the controller example in the namespace ml, for that namespace's Jobs. Set the image first.
#
# For another namespace too, copy the RoleBinding there, and add -n ml -n OTHER to the arguments.
# For all, make the RoleBinding a ClusterRoleBinding, and add --all-namespaces.
apiVersion: v1
kind: ServiceAccount
metadata: {name: job-controller, namespace: ml}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: job-controller}
rules:
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, patch]
# A Job that has run keeps its template until its start time is cleared.
- apiGroups: [batch]
  resources: [jobs/status]
  verbs: [patch]
- apiGroups: [autoscaling.x-k8s.io]
  resources: [provisioningrequests]
  verbs: [get, list, watch, create, delete]
- apiGroups: [""]
  resources: [podtemplates]
  verbs: [get, list, create, patch, delete]
# It creates pods only in dry runs, and patches only those that an earlier release annotated.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, create, patch]
- apiGroups: [""]
  resources: [resourcequotas]
  verbs: [list]
- apiGroups: [kueue.x-k8s.io]
  resources: [localqueues]
  verbs: [get]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: job-controller, namespace: ml}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: job-controller}
subjects: [{kind: ServiceAccount, name: job-controller, namespace: ml}]
---
# Optional: with this it sees in which zones volumes can be.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: job-controller-volumes}
rules:
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: job-controller-volumes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: job-controller-volumes}
subjects: [{kind: ServiceAccount, name: job-controller, namespace: ml}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: job-controller, namespace: ml}
spec:
  selector: {matchLabels: {app: job-controller}}
  template:
    metadata: {labels: {app: job-controller}}
    spec:
      serviceAccountName: job-controller
      containers:
      - name: controller
        image: example.com/job-controller:1
        args: [--cluster]
        resources: {requests: {cpu: 50m, memory: 64Mi}}
        securityContext:
          runAsNonRoot: true
          runAsUser: 65532
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
