apiVersion: batch/v1
kind: Job
metadata:
  name: check
spec:
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: check
          image: busybox:1.37
          command: [wget, -O-, "http://${ADDRESS}"]
