//! The providers that need no `url`, by their labels' text.

/// Each GitHub repository, with the labels of the providers that it releases.
#[rustfmt::skip]
const RELEASED_BY: &[(&str, &str)] = &[
    ("canonical/cluster-api-bootstrap-provider-microk8s", "bootstrap-microk8s"),
    ("canonical/cluster-api-control-plane-provider-microk8s", "control-plane-microk8s"),
    ("canonical/cluster-api-k8s", "bootstrap-canonical-kubernetes control-plane-canonical-kubernetes"),
    ("clastix/cluster-api-control-plane-provider-kamaji", "control-plane-kamaji"),
    ("cloudscale-ch/cluster-api-provider-cloudscale", "infrastructure-cloudscale-ch-cloudscale"),
    ("coxedge/cluster-api-provider-coxedge", "infrastructure-coxedge"),
    ("eitco/cluster-api-addon-provider-cdk8s", "addon-eitco-cdk8s"),
    ("hivelocity/cluster-api-provider-hivelocity", "infrastructure-hivelocity-hivelocity"),
    ("HuaweiCloudDeveloper/cluster-api-provider-huawei", "infrastructure-huawei"),
    ("ionos-cloud/cluster-api-provider-ionoscloud", "infrastructure-ionoscloud-ionoscloud"),
    ("ionos-cloud/cluster-api-provider-proxmox", "infrastructure-proxmox"),
    ("k0sproject/k0smotron", "infrastructure-k0sproject-k0smotron bootstrap-k0sproject-k0smotron control-plane-k0sproject-k0smotron"),
    ("kubernetes-sigs/cluster-api", "cluster-api infrastructure-docker bootstrap-kubeadm control-plane-kubeadm"),
    ("kubernetes-sigs/cluster-api-addon-provider-helm", "addon-helm"),
    ("kubernetes-sigs/cluster-api-ipam-provider-in-cluster", "ipam-in-cluster"),
    ("kubernetes-sigs/cluster-api-provider-aws", "infrastructure-aws"),
    ("kubernetes-sigs/cluster-api-provider-azure", "infrastructure-azure"),
    ("kubernetes-sigs/cluster-api-provider-cloudstack", "infrastructure-cloudstack"),
    ("kubernetes-sigs/cluster-api-provider-digitalocean", "infrastructure-digitalocean"),
    ("kubernetes-sigs/cluster-api-provider-gcp", "infrastructure-gcp"),
    ("kubernetes-sigs/cluster-api-provider-ibmcloud", "infrastructure-ibmcloud"),
    ("kubernetes-sigs/cluster-api-provider-kubevirt", "infrastructure-kubevirt"),
    ("kubernetes-sigs/cluster-api-provider-nested", "infrastructure-nested control-plane-nested"),
    ("kubernetes-sigs/cluster-api-provider-openstack", "infrastructure-openstack"),
    ("kubernetes-sigs/cluster-api-provider-vsphere", "infrastructure-vsphere"),
    ("kubesphere/kubekey", "infrastructure-kubekey bootstrap-kubekey-k3s control-plane-kubekey-k3s"),
    ("kubeswift-io/cluster-api-provider-kubeswift", "infrastructure-kubeswift-io"),
    ("linode/cluster-api-provider-linode", "infrastructure-linode-linode"),
    ("loft-sh/cluster-api-provider-vcluster", "infrastructure-vcluster"),
    ("metal-stack/cluster-api-provider-metal-stack", "infrastructure-metal-stack"),
    ("metal3-io/cluster-api-provider-metal3", "infrastructure-metal3"),
    ("metal3-io/ip-address-manager", "ipam-metal3"),
    ("nutanix-cloud-native/cluster-api-ipam-provider-nutanix", "ipam-nutanix"),
    ("nutanix-cloud-native/cluster-api-provider-nutanix", "infrastructure-nutanix"),
    ("nutanix-cloud-native/cluster-api-runtime-extensions-nutanix", "runtime-extension-nutanix"),
    ("OpenNebula/cluster-api-provider-opennebula", "infrastructure-opennebula"),
    ("oracle/cluster-api-provider-oci", "infrastructure-oci"),
    ("outscale/cluster-api-provider-outscale", "infrastructure-outscale"),
    ("oxidecomputer/cluster-api-provider-oxide", "infrastructure-oxide"),
    ("rancher-sandbox/cluster-api-provider-harvester", "infrastructure-harvester-harvester"),
    ("rancher/cluster-api-addon-provider-fleet", "addon-rancher-fleet"),
    ("rancher/cluster-api-provider-rke2", "bootstrap-rke2 control-plane-rke2"),
    ("scaleway/cluster-api-provider-scaleway", "infrastructure-scaleway"),
    ("siderolabs/cluster-api-bootstrap-provider-talos", "bootstrap-talos"),
    ("siderolabs/cluster-api-control-plane-provider-talos", "control-plane-talos"),
    ("siderolabs/sidero", "infrastructure-sidero"),
    ("smartxworks/cluster-api-provider-virtink", "infrastructure-virtink"),
    ("spectrocloud/cluster-api-provider-maas", "infrastructure-maas"),
    ("syself/cluster-api-provider-hetzner", "infrastructure-hetzner"),
    ("teutonet/cluster-api-provider-hosted-control-plane", "control-plane-hosted-control-plane"),
    ("tinkerbell/cluster-api-provider-tinkerbell", "infrastructure-tinkerbell-tinkerbell"),
    ("vmware-tanzu/cluster-api-provider-bringyourownhost", "infrastructure-byoh"),
    ("vmware/cluster-api-provider-cloud-director", "infrastructure-vcd"),
    ("vultr/cluster-api-provider-vultr", "infrastructure-vultr-vultr"),
];

/// The GitHub repository that releases a provider.
pub fn repository(label: &str) -> Option<&'static str> {
    let mut repositories = RELEASED_BY.iter();
    let (repository, _) =
        repositories.find(|(_, labels)| labels.split(' ').any(|known| known == label))?;
    Some(repository)
}

pub fn all() -> impl Iterator<Item = &'static str> {
    RELEASED_BY.iter().flat_map(|(_, labels)| labels.split(' '))
}

/// A question that names the known labels which `text` may have meant.
pub fn suggestion(text: &str) -> Option<String> {
    let suffix = format!("-{text}");
    let close: Vec<_> = all()
        .filter(|label| label.ends_with(&suffix) || strsim::damerau_levenshtein(label, text) <= 2)
        .map(|label| format!("`{label}`"))
        .collect();
    (!close.is_empty()).then(|| format!("did you mean {}?", close.join(" or ")))
}
