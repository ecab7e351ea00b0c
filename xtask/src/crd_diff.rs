//! Comparing CRDs.

use std::path::PathBuf;

use anyhow::Result;
use provreq_codegen::crd;

#[derive(clap::Args)]
pub struct Args {
    /// A file or a folder of CRDs
    old: PathBuf,
    /// A file or a folder of CRDs
    new: PathBuf,
}

pub fn run(args: &Args) -> Result<bool> {
    let changes = crd::diff(&crd::read(&args.old)?, &crd::read(&args.new)?);
    for change in &changes {
        println!("{change}");
    }
    if changes.is_empty() {
        println!("no changes");
    }
    Ok(changes.iter().all(|change| !change.is_breaking))
}
