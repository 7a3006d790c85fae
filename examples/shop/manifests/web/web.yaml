apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports:
    - {port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    config.kubernetes.io/depends-on: batch/namespaces/${NAMESPACE}/Job/migrate
spec:
  replicas: ${REPLICAS}
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      securityContext: {runAsUser: 65534, runAsNonRoot: true}
      initContainers:
        - name: page # Makes the price list from the database.
          image: postgres:17
          command:
            - psql
            - --host=$(DATABASE_SERVICE_HOST)
            - --username=postgres
            - --html
            - --pset=title=$(GREETING)
            - --pset=footer=off
            - --command=SELECT name, price FROM products ORDER BY name
            - --output=/www/index.html
          envFrom:
            - configMapRef: {name: settings}
          env:
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: database, key: password}
          volumeMounts:
            - {name: www, mountPath: /www}
      containers:
        - name: web
          image: busybox:1.37
          command: [httpd, -f, -p, "8080", -h, /www]
          ports:
            - {name: http, containerPort: 8080}
          resources: ${WEB_RESOURCES}
          readinessProbe:
            httpGet: {port: http}
            periodSeconds: 5
          volumeMounts:
            - {name: www, mountPath: /www}
      terminationGracePeriodSeconds: 5
      volumes:
        - name: www
          emptyDir: {}
