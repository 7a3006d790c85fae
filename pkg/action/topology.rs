//! What a plan's Clusters, ClusterClasses and templates would do to managed topologies.

use anyhow::Result;

use super::Run;

/// Called once per dry-run step, when the journal has the step's own changes. Records the derived changes
/// in the journal too, and gives the lines that lead the plan. `Planned::remember` keeps objects for later steps.
pub async fn plan(_run: &Run<'_>) -> Result<Vec<String>> {
    Ok(Vec::new())
}
