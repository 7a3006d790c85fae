apiVersion: v1
kind: ConfigMap
metadata:
  name: migration
data:
  schema.sql: |
    CREATE TABLE IF NOT EXISTS products (name text PRIMARY KEY);
    ALTER TABLE products ADD COLUMN IF NOT EXISTS price numeric(8, 2);
    INSERT INTO products VALUES ('Coffee', 7.50), ('Tea', 4.20) ON CONFLICT DO NOTHING;
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations:
    kubernetes.porter.sh/update: rerun
    config.kubernetes.io/depends-on: apps/namespaces/${NAMESPACE}/StatefulSet/database
spec:
  backoffLimit: 3
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: postgres:17
          command:
            - psql
            - --host=$(DATABASE_SERVICE_HOST)
            - --username=postgres
            - --single-transaction
            - --set=ON_ERROR_STOP=on
            - --file=/migration/schema.sql
          env:
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: database, key: password}
          volumeMounts:
            - {name: migration, mountPath: /migration}
      volumes:
        - name: migration
          configMap: {name: migration}
