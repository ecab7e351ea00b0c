//! Finding out whether the workloads that own our requests still exist.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;
use kube::{ResourceExt, api::ListParams};
use provreq_workload::{Kind, explain::inspect::Dump, internal::marks::PROVISION_LABEL};
use serde_json::Value;

use super::{
    any_kind::AnyKind,
    read::{owners, text},
};
use crate::{Clientset, Error};

/// Up to so many owners of one kind are read by name, for which a role needs only `get`.
const OWNERS_BY_NAME: usize = 32;

/// Notes the owners of the dump's requests that are gone. One that cannot be read is taken to exist.
pub async fn add_gone_owners(clients: &Clientset, dump: &mut Dump) {
    let mut by_kind = BTreeMap::<_, Vec<&Value>>::new();
    for object in &dump.objects {
        let metadata = &object["metadata"];
        if object["kind"] != "ProvisioningRequest" || metadata["labels"][PROVISION_LABEL].is_null()
        {
            continue;
        }
        // Of any other kind the plural is not known, and a wrong address would be "not found" too.
        for owner in owners(object).filter(|owner| Kind::of(owner).is_some()) {
            let namespace = text(&metadata["namespace"]);
            let key = (namespace, text(&owner["apiVersion"]), text(&owner["kind"]));
            by_kind.entry(key).or_default().push(owner);
        }
    }
    for ((namespace, api_version, kind), owners) in by_kind {
        let kind = AnyKind::named(clients.connection(), api_version, kind);
        if let Ok(existing) = existing_uids(&kind, namespace, &owners).await {
            let uids = owners.iter().map(|owner| text(&owner["uid"]).to_owned());
            dump.gone_owners
                .extend(uids.filter(|uid| !existing.contains(uid)));
        }
    }
}

async fn existing_uids(
    kind: &AnyKind,
    namespace: &str,
    owners: &[&Value],
) -> Result<BTreeSet<String>, Error> {
    let client = kind.client.in_namespace(namespace);
    if owners.len() > OWNERS_BY_NAME {
        let all = client.list_stream(&ListParams::default());
        let uids = all.map_ok(|owner| owner.uid().unwrap_or_default());
        return uids.try_collect().await;
    }
    let mut uids = BTreeSet::new();
    for owner in owners {
        let found = client.get_opt(text(&owner["name"])).await?;
        uids.extend(found.and_then(|found| found.uid()));
    }
    Ok(uids)
}
