//! Brings one fault about, at one point in a run's requests.

use crate::fitting::releases::Releases;
use crate::support::*;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Cut,
    TooManyRequests,
    ServerErrors,
    Restart,
    Truncated,
    Stalled,
    FullCache,
    ReadOnlyCache,
    Sigterm,
    Sigkill,
    Twice,
}

use Kind::*;

impl Kind {
    pub const ON_CLUSTERS: [Self; 7] = [
        Cut,
        TooManyRequests,
        ServerErrors,
        Sigterm,
        Sigkill,
        Twice,
        Restart,
    ];
    pub const ON_DOWNLOADS: [Self; 10] = [
        Cut,
        TooManyRequests,
        ServerErrors,
        Sigterm,
        Sigkill,
        Twice,
        Truncated,
        FullCache,
        ReadOnlyCache,
        Stalled,
    ];
}

/// Counts the requests to everything that it stands in front of.
#[derive(Clone)]
pub struct Saboteur(Arc<State>);

struct State {
    fault: Option<(Kind, std::ops::Range<usize>)>,
    /// Varies what a fault of one kind does.
    variety: usize,
    seen: AtomicUsize,
    is_over: AtomicBool,
    proxies: Mutex<Vec<FaultProxy>>,
}

impl Saboteur {
    /// The fault strikes the requests whose numbers are in its range.
    pub fn new(fault: Option<(Kind, std::ops::Range<usize>)>, variety: usize) -> Self {
        Self(Arc::new(State {
            fault,
            variety,
            seen: 0.into(),
            is_over: false.into(),
            proxies: Mutex::default(),
        }))
    }

    pub fn requests(&self) -> usize {
        self.0.seen.load(SeqCst)
    }

    /// From here on every request passes.
    pub fn relent(&self) {
        self.0.is_over.store(true, SeqCst);
    }

    pub fn close(&self) {
        self.0.proxies.lock().unwrap().clear();
    }

    fn strikes(&self) -> Option<(Kind, usize)> {
        let number = self.0.seen.fetch_add(1, SeqCst);
        let (kind, range) = self
            .0
            .fault
            .as_ref()
            .filter(|_| !self.0.is_over.load(SeqCst))?;
        range
            .contains(&number)
            .then_some((*kind, self.0.variety + number))
    }

    /// A kubeconfig that leads to `cluster` past this saboteur.
    pub fn way_to(&self, cluster: &Cluster) -> PathBuf {
        let this = self.clone();
        let proxy = FaultProxy::start(cluster, move |_| match this.strikes() {
            Some((Cut, variety)) if variety.is_multiple_of(2) => Fault::CutBefore,
            Some((Cut, _)) => Fault::CutAfter,
            Some((TooManyRequests, _)) => Fault::Status(429),
            Some((ServerErrors, variety)) => Fault::Status([500, 503, 504][variety % 3]),
            _ => Fault::Pass,
        });
        let kubeconfig = proxy.kubeconfig();
        self.0.proxies.lock().unwrap().push(proxy);
        kubeconfig
    }

    pub fn mirror(&self, releases: Releases) -> Server {
        let this = self.clone();
        Server::http(
            move |request| match (this.strikes(), releases.answer(request)) {
                (Some((Cut, _)), _) => Response::hang_up(),
                (Some((TooManyRequests, _)), _) => Response::status(429).header("Retry-After", "1"),
                (Some((ServerErrors, variety)), _) => {
                    Response::status([500, 502, 503][variety % 3])
                }
                (Some((Truncated, variety)), whole) => whole.truncated(variety % 60),
                // A signal then finds the download half done.
                (Some((Stalled | Sigterm | Sigkill, variety)), whole) => {
                    whole.stall_after(variety % 60)
                }
                (_, whole) => whole,
            },
        )
    }
}
