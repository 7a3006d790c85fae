# For `uninstall`. A move needs these at the versions that porter.yaml names, or newer.
install:
  - kubernetes:
      description: Providers for the bootstrap cluster
      kubeConfig: /cnab/app/bootstrap.conf
      providers:
        - cluster-api:v1.13.2
        - bootstrap-kubeadm:v1.13.2
        - control-plane-kubeadm:v1.13.2
        - infrastructure-aws:v2.11.1
