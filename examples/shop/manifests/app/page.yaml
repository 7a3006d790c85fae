apiVersion: v1
kind: ConfigMap
metadata:
  name: page
data:
  index.html: "${GREETING} to the shop at ${ADDRESS}"
