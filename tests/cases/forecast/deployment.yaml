# Right under the atomic class: the warning outlives-booking: after the booking, a rollout or scale-up would hang
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: ml}
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: main
        image: example.com/app:1
        resources:
          requests: {cpu: '3'}
