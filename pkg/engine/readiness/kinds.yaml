# Well-known kinds whose status the general rules would misread. Each entry is written as in a step's `readyWhen`,
# and a step's own entry for the kind wins. A field that is absent makes `ready` wait and `failed` false.

# These run to an end, so `Running` is not yet a result.
- kind: AnalysisRun.argoproj.io
  ready: self.status.phase == 'Successful'
  failed: self.status.phase in ['Failed', 'Error']
- kind: Experiment.argoproj.io
  ready: self.status.phase == 'Successful'
  failed: self.status.phase in ['Failed', 'Error']
- kind: Workflow.argoproj.io
  ready: self.status.phase == 'Succeeded'
  failed: self.status.phase in ['Failed', 'Error']

# The phase and the health stay good while nodes are added.
- kind: Elasticsearch.elasticsearch.k8s.elastic.co
  ready: >-
    self.status.phase == 'Ready' && self.status.health == 'green'
    && self.status.availableNodes >= self.spec.nodeSets.map(nodes, nodes.count).sum()

# These write other things into their status before there is a `Ready` condition.
- kind: MariaDB.k8s.mariadb.com
  ready: &has-ready self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
- kind: NodeClaim.karpenter.sh
  ready: *has-ready
- kind: ScaledJob.keda.sh
  ready: *has-ready

# The policy must hold on every gateway, so each must have seen the latest change.
- kind: BackendTLSPolicy.gateway.networking.k8s.io
  ready: >-
    size(self.status.ancestors) > 0 && self.status.ancestors.all(a, size(a.conditions) > 0 && a.conditions.all(c,
      (c.status == 'True' || !(c.type in ['Accepted', 'ResolvedRefs']))
      && (!has(c.observedGeneration) || !has(self.metadata.generation)
        || c.observedGeneration >= self.metadata.generation)))

# `Ready` stays true while a broken trigger is replaced by a fixed number of replicas.
- kind: ScaledObject.keda.sh
  ready: >-
    self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    && !self.status.conditions.exists(c, c.type == 'Fallback' && c.status == 'True')

# A machine that is meant to be off is never `Ready`.
- kind: VirtualMachine.kubevirt.io
  ready: >-
    (has(self.status.ready) && self.status.ready)
    || (self.status.printableStatus == 'Stopped'
      && (has(self.spec.running) ? !self.spec.running : self.spec.runStrategy in ['Halted', 'Manual']))

# An operator is there once a version is installed. A later one may wait for approval for ever, and the plan that
# installed it may have been cleaned up.
- kind: Subscription.operators.coreos.com
  ready: >-
    self.status.installedCSV != ''
    && (self.status.state == 'AtLatestKnown'
      || self.status.conditions.exists(c, c.type == 'InstallPlanPending' && c.reason == 'RequiresApproval'))
    && !(has(self.status.conditions)
      && self.status.conditions.exists(c, c.status == 'True' && c.type.endsWith('Failed')))
