//! A control plane to try things on.

use anyhow::Result;
use provreq_control_plane::{Binaries, ControlPlane, User};

use crate::root;

pub fn run() -> Result<bool> {
    let binaries = Binaries::find()?;
    let mut plane = ControlPlane::start(&binaries)?;
    for folder in ["api/crds", "api/crds/capacity"] {
        plane.apply_crds(&root().join(folder))?;
    }
    if binaries.dir().join("kube-controller-manager").exists() {
        plane.start_garbage_collector()?;
    }
    println!("{}", plane.kubeconfig(User::Admin).display());
    eprintln!(
        "Set KUBECONFIG to that path; kubectl is in {}.",
        binaries.dir().display()
    );
    eprintln!(
        "There are no nodes and no autoscaler. Ctrl-C stops the cluster and deletes its data."
    );
    loop {
        std::thread::park();
    }
}
