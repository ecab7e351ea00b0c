//! AppWrapper, which makes objects of any kinds and deletes them again when it is suspended.

use serde_json::Value;

use crate::{
    inventory::{self, items, text},
    kinds::{
        error::WorkloadError,
        field::Field,
        kind::{ANY_KIND, Changes, Kind, PodSetInfos},
        pod_set_info::PodSetInfo,
        progress::Life,
    },
};

pub(super) const APP_WRAPPER: Kind = Kind {
    versions: &["v1beta2"],
    short_names: &["aw"],
    has_stopped: |wrapper| matches!(text(&wrapper["status"]["phase"]), "" | "Suspended"),
    changes: Changes::AreRefused,
    outlives_booking: |wrapper| {
        let components = items(&wrapper["spec"]["components"]).iter();
        let mut objects = components.map(|component| &component["template"]);
        objects.any(|object| Kind::of(object).is_some_and(|kind| (kind.outlives_booking)(object)))
    },
    read_pod_sets: components,
    life,
    ..Kind::new("workload.codeflare.dev", "AppWrapper")
        .name_label("workload.codeflare.dev/appwrapper")
        .makes_through(ANY_KIND)
};

/// The pod sets of all components. Each is named by its position among them all.
fn components(_: &Kind, root: &Field) -> PodSetInfos {
    let mut infos = Vec::new();
    for component in root.spec()?.get("components").items()? {
        let object = component.get("template").object()?;
        match Kind::of(object.value) {
            // AppWrapper's webhook refuses one AppWrapper within another.
            Some(kind) if *kind != APP_WRAPPER && kind.runs_as.is_none() => {
                infos.extend(of_known(kind, &object)?);
            }
            _ => infos.extend(declared(&component)?),
        }
    }
    let name = inventory::name(root.value);
    for (index, info) in infos.iter_mut().enumerate() {
        info.name = format!("{name}-{index}");
    }
    Ok(infos)
}

fn of_known(kind: &Kind, object: &Field) -> PodSetInfos {
    let mut infos = (kind.read_pod_sets)(kind, object)?;
    // A RayJob's submitter does not get the AppWrapper's label, and so is not found among its pods.
    infos.retain(|info| info.default.is_none());
    let name = inventory::name(object.value);
    for info in &mut infos {
        if let Some(key) = kind.name_label {
            info.labels.insert(key.into(), name.into());
        }
        if let Some(key) = kind.set_label {
            info.labels.insert(key.into(), info.name.clone());
        }
        for group in info.exclusive.iter_mut().flat_map(|rule| &mut rule.groups) {
            group.name = format!("{name}/{}", group.name);
        }
    }
    Ok(infos)
}

/// The pod sets that a component lists in its `podSets`.
fn declared(component: &Field) -> PodSetInfos {
    let mut infos = Vec::new();
    for set in component.get("podSets").items()? {
        let template = follow(component, &set.get("path"))?;
        infos.push(PodSetInfo::new(
            "",
            set.get("replicas").times(1)?,
            &template,
        ));
    }
    Ok(infos)
}

/// The field of the component at a path such as `template.spec.groups[0].template`.
fn follow<'a>(component: &Field<'a>, path: &Field) -> Result<Field<'a>, WorkloadError> {
    let mut field = component.clone();
    for step in path.required::<String>()?.split(['.', '[']) {
        field = match step.strip_suffix(']').map(str::parse) {
            None => field.get(step.to_owned()),
            Some(Ok(index)) => field.item(index),
            Some(Err(_)) => return Err(path.fault("has an index that is not a number")),
        };
        if !field.is_set() {
            return Err(path.fault("leads to no field of the component"));
        }
    }
    Ok(field)
}

fn life(_: &Kind, wrapper: &Value) -> Life {
    let status = &wrapper["status"];
    match text(&status["phase"]) {
        "Succeeded" => Life::Finished,
        "Failed" => {
            let mut conditions = items(&status["conditions"]).iter();
            let cause = conditions.find(|condition| condition["type"] == "Unhealthy");
            Life::failed(cause.unwrap_or(&Value::Null))
        }
        _ => Life::unless_suspended(&wrapper["spec"]["suspend"]),
    }
}
