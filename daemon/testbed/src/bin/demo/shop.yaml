apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  greeting: Welcome
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: web
          envFrom:
            - configMapRef: {name: settings}
