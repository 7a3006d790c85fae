# Pods read this only as they start, so `restartOnChange` rolls them.
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  GREETING: "${GREETING}"
