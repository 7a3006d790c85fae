//! The clusters that a step works on, which for some steps are known only when their turn comes.

use super::run::ScriptRun;
use crate::kubectl::Target;
use crate::porter::Step;
use crate::settings::given;
use crate::source::Work;

#[derive(Clone)]
pub struct StepTarget {
    pub target: Target,
    /// False for one that a preview or a rendering goes on without, and does not try to reach.
    pub exists: bool,
}

pub struct Route {
    pub own: StepTarget,
    pub move_to: Option<StepTarget>,
}

impl StepTarget {
    pub fn at(target: Target) -> Self {
        Self {
            target,
            exists: true,
        }
    }

    /// `name` only tells it from others.
    pub fn planned(name: impl Into<String>) -> Self {
        let target = Target {
            context: Some(name.into()),
            kubeconfig: None,
        };
        Self {
            target,
            exists: false,
        }
    }
}

impl Route {
    pub fn to(own: &StepTarget) -> Self {
        Self {
            own: own.clone(),
            move_to: None,
        }
    }

    pub fn between(own: &StepTarget, move_to: &StepTarget) -> Self {
        Self {
            move_to: Some(move_to.clone()),
            ..Self::to(own)
        }
    }

    /// As the step names its move's target.
    pub fn of(script: &ScriptRun<'_>, step: &Step, own: &StepTarget) -> Self {
        let Work::Move(settings) = &step.work else {
            return Self::to(own);
        };
        let target = script.locate(Target {
            // A context alone is one of the step's own kubeconfig.
            kubeconfig: given(&settings.to.kube_config)
                .map(Into::into)
                .or(step.target.kubeconfig.clone()),
            context: given(&settings.to.context).map(Into::into),
        });
        Self::between(own, &StepTarget::at(target))
    }
}
