//! The controllers of a local bootstrap cluster that comes and goes, and of the cluster that it makes.
//!
//! No provider here makes an API server that could host Cluster API. So the mixin's `kubectl` takes the new cluster's
//! kubeconfig to lead to a real control plane, until that cluster is being deleted.

use super::*;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

const PAUSE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq)]
pub enum Staff {
    StandIns,
    RealManagers,
}

pub struct Estate {
    pub mixin: Mixin,
    pub docker: Arc<StandInDocker>,
    pub own: Arc<Cluster>,
    pub seen: Arc<Mutex<Seen>>,
    is_over: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
    _nowhere: ClosedPort,
}

#[derive(Default)]
pub struct Seen {
    /// Every Machine that either side has ever had.
    pub machines: BTreeSet<String>,
    pub was_active_twice: bool,
}

/// One cluster with its controllers, which end before it does.
struct Side {
    managers: Option<Controllers>,
    _stand_in: Option<StandIn>,
    cluster: Arc<Cluster>,
}

struct Keeper {
    staff: Staff,
    /// The kubeconfig that stand-ins issue.
    issued: PathBuf,
    /// The cluster answers while this file exists.
    alive: PathBuf,
    own: Side,
    bootstrap: Option<Side>,
}

impl Estate {
    /// None means that the test is skipped.
    pub fn start(staff: Staff) -> Option<Self> {
        let docker = Arc::new(StandInDocker::start());
        let mixin = docker.serve(Mixin::offline().env("CNAB_INSTALLATION_NAME", "prod"))?;
        let mixin = match staff {
            Staff::StandIns => with_files(mixin),
            Staff::RealManagers => {
                Controllers::write_repository(&mixin)?;
                mixin.write("cni.yaml", NETWORK);
                mixin
            }
        };
        let (own, nowhere) = (Arc::new(Cluster::start()), ClosedPort::reserve());
        let url = format!("https://{}", nowhere.address());
        let issued = mixin.write("issued", kubeconfig_text(&url, &authority_pem(), "t", ""));
        let alive = mixin.path("alive");
        fs::copy(own.kubeconfig(), &alive).unwrap();
        mixin.script(
            "kubectl",
            &format!(
                r#"
                # A merge goes to the mixin's own server.
                case " $* " in *' apply '*) exec '{kubectl}' "$@" ;; esac
                for argument; do
                    shift
                    case $argument in
                    --kubeconfig=*/porter-prod.kubeconfig) ;;
                    --kubeconfig=*) [ ! -e '{alive}' ] || argument='--kubeconfig={own}' ;;
                    esac
                    set -- "$@" "$argument"
                done
                exec '{kubectl}' "$@""#,
                alive = alive.display(),
                own = own.kubeconfig().display(),
                kubectl = kubectl_path(SERVER_VERSION).display(),
            ),
        );
        let mut keeper = Keeper {
            own: Side::start(staff, &own, &issued)?,
            bootstrap: None,
            staff,
            issued,
            alive,
        };
        let (seen, is_over) = (Arc::<Mutex<Seen>>::default(), Arc::<AtomicBool>::default());
        let shared = (docker.clone(), seen.clone(), is_over.clone());
        let thread = thread::spawn(move || {
            let (docker, seen, is_over) = shared;
            while !is_over.load(Ordering::Relaxed) {
                keeper.tend(docker.cluster(), &seen);
                thread::sleep(PAUSE);
            }
        });
        Some(Self {
            mixin,
            docker,
            own,
            seen,
            is_over,
            thread: Some(thread),
            _nowhere: nowhere,
        })
    }

    /// Grows by about one with each of the mixin's writes and Docker commands.
    pub fn activity(&self) -> u64 {
        const AUDIT_LINE: u64 = 800;
        let clusters = self.docker.cluster().into_iter().chain([self.own.clone()]);
        let logs = clusters.filter_map(|it| fs::metadata(it.file("audit.log")).ok());
        let calls = self.docker.host().calls.len() as u64;
        calls + logs.map(|log| log.len() / AUDIT_LINE).sum::<u64>()
    }
}

impl Drop for Estate {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
        let ended = self.thread.take().unwrap().join();
        assert!(ended.is_ok() || thread::panicking());
    }
}

impl Side {
    fn start(staff: Staff, cluster: &Arc<Cluster>, issued: &std::path::Path) -> Option<Self> {
        let stand_in = || StandIn::start(cluster, Contract::V1Beta2, "clusters", issued);
        Some(Self {
            managers: match staff {
                Staff::RealManagers => Some(Controllers::awaiting(cluster)?),
                Staff::StandIns => None,
            },
            _stand_in: (staff == Staff::StandIns).then(stand_in),
            cluster: cluster.clone(),
        })
    }

    fn items(&self, plural: &str) -> Vec<Value> {
        let path = format!("/apis/cluster.x-k8s.io/v1beta2/namespaces/clusters/{plural}");
        let reply = self
            .cluster
            .request("GET", &path, "application/json", &Value::Null);
        reply.body["items"].as_array().cloned().unwrap_or_default()
    }

    fn active(&self) -> Option<Value> {
        let mut clusters = self.items("clusters").into_iter();
        clusters.find(|cluster| cluster["spec"]["paused"] != true)
    }

    fn runs_infrastructure(&self) -> bool {
        self.managers
            .as_ref()
            .is_some_and(|it| it.runs(Manager::Docker))
    }
}

impl Keeper {
    fn tend(&mut self, node: Option<Arc<Cluster>>, seen: &Mutex<Seen>) {
        let is_current = |side: &Side| {
            node.as_ref()
                .is_some_and(|it| Arc::ptr_eq(it, &side.cluster))
        };
        if !self.bootstrap.as_ref().is_some_and(is_current) {
            self.bootstrap = node.and_then(|it| Side::start(self.staff, &it, &self.issued));
        }
        let sides = || self.bootstrap.iter().chain([&self.own]);
        let machines = sides().flat_map(|side| side.items("machines"));
        let names = Vec::from_iter(machines.map(|it| it["metadata"]["name"].to_string()));
        seen.lock().unwrap().machines.extend(names);

        let on_bootstrap = || self.bootstrap.as_ref()?.active();
        let (first, in_itself) = (on_bootstrap(), self.own.active());
        // Asked again, since a whole move may have come between the two.
        if first.is_some() && in_itself.is_some() && on_bootstrap().is_some() {
            seen.lock().unwrap().was_active_twice = true;
        }
        if first
            .as_ref()
            .is_some_and(|it| it["metadata"]["deletionTimestamp"].is_string())
        {
            let _ = fs::remove_file(&self.alive);
        }
        self.tend_managers(first.is_some(), in_itself.is_some());
    }

    /// A network has room for one Docker manager, so that runs wherever the Cluster is active.
    fn tend_managers(&mut self, is_on_bootstrap: bool, is_in_itself: bool) {
        let sides = self.bootstrap.iter().chain([&self.own]);
        let is_running = sides.into_iter().any(Side::runs_infrastructure);
        if let (Some(bootstrap), Some(own)) = (&mut self.bootstrap, &mut self.own.managers) {
            let managers = bootstrap.managers.as_mut().unwrap();
            managers.serve_deployments(&bootstrap.cluster, !is_running);
            if is_on_bootstrap && own.runs(Manager::Docker) {
                managers.take_over_from(own);
            } else if is_in_itself && managers.runs(Manager::Docker) {
                own.take_over_from(managers);
            }
        }
        let is_beside = self
            .bootstrap
            .as_ref()
            .is_some_and(Side::runs_infrastructure);
        if let Some(own) = &mut self.own.managers {
            own.serve_deployments(&self.own.cluster, false);
            if is_in_itself && !is_beside && !own.runs(Manager::Docker) {
                own.start_manager(Manager::Docker);
            }
        }
    }
}
