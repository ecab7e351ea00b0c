//! The CRDs in a file or a folder.

use std::{fs, io, path::Path};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;

use super::yaml::crds_in;
use crate::Error;

/// The CRDs that `kubectl apply -f` would find in a file or a folder.
///
/// In a folder that is each `.yaml`, `.yml` and `.json` file, in order of name, and not its subfolders. Whatever
/// is not a CRD, such as a kustomization, is skipped.
///
/// # Errors
///
/// If a file cannot be read or is malformed, or if there is no CRD at all.
pub fn read(path: &Path) -> Result<Vec<Crd>, Error> {
    let mut files = vec![path.to_owned()];
    if path.is_dir() {
        let entries = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        files = entries
            .map_err(Error::io(path))?
            .iter()
            .map(fs::DirEntry::path)
            .collect();
        files.retain(|file| {
            !file.is_dir()
                && file
                    .extension()
                    .is_some_and(|it| it == "yaml" || it == "yml" || it == "json")
        });
        files.sort();
    }
    let mut crds = Vec::new();
    for file in files {
        let bytes = fs::read(&file).map_err(Error::io(&file))?;
        crds.extend(crds_in(&file.to_string_lossy(), &bytes).map_err(Error::Yaml)?);
    }
    if crds.is_empty() {
        return Err(Error::Yaml(format!(
            "{} holds no CustomResourceDefinition",
            path.display()
        )));
    }
    Ok(crds)
}
