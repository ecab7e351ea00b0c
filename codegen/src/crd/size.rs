//! Making a CRD small enough for `kubectl apply`, which keeps a copy of it in an annotation.

use provreq_schema::internal::crd::{versions_mut, walk, walk_schemas};
use serde_json::Value;

use crate::model::{Content, SchemaPart};

/// The most that an object's annotations may hold, less room for the copy's key.
const LIMIT: usize = (256 << 10) - 128;

/// Which descriptions a CRD keeps.
///
/// Plain `kubectl apply` takes a CRD of at most 256 KiB, and one `PodTemplateSpec` has more descriptions than that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Descriptions {
    /// As many as fit: all, or else those of your own types, or else none. It warns of any that it drops,
    /// and fails if the CRD is too large even so.
    #[default]
    AsManyAsFit,
    /// All of them. This and the choices below only warn of a CRD that needs `kubectl apply --server-side`.
    All,
    /// Those of the types in your crate.
    Own,
    /// None.
    Omitted,
}

pub(super) enum Fit {
    Whole,
    Warning(String),
    Refusal(String),
}

/// Drops descriptions from the CRD as `wanted` says. `parts` has one list for each version.
pub(super) fn fit(crd: &mut Value, parts: &[Vec<SchemaPart>], wanted: Descriptions) -> Fit {
    let whole = applied_size(crd).div_ceil(1024);
    if wanted != Descriptions::AsManyAsFit {
        keep(wanted, crd, parts);
        let size = applied_size(crd);
        if size <= LIMIT {
            return Fit::Whole;
        }
        return Fit::Warning(format!(
            "the CRD has {} KiB, so it needs `kubectl apply --server-side`",
            size.div_ceil(1024)
        ));
    }
    if applied_size(crd) <= LIMIT {
        return Fit::Whole;
    }
    for (kept, dropped) in [
        (Descriptions::Own, "the descriptions of other crates' types"),
        (Descriptions::Omitted, "all descriptions"),
    ] {
        keep(kept, crd, parts);
        if applied_size(crd) <= LIMIT {
            return Fit::Warning(format!(
                "left out {dropped}, since `kubectl apply` takes at most 256 KiB; choose with `Generator::descriptions`"
            ));
        }
    }
    Fit::Refusal(format!(
        "the CRD has {whole} KiB, and even without descriptions more than the 256 KiB that `kubectl apply` takes: \
         write `.descriptions(Descriptions::Own)` on the generator, and apply it with `--server-side`"
    ))
}

fn keep(kept: Descriptions, crd: &mut Value, parts: &[Vec<SchemaPart>]) {
    match kept {
        Descriptions::AsManyAsFit | Descriptions::All => {}
        Descriptions::Omitted => walk_schemas(crd, &mut |schema, _| {
            schema.remove("description");
        }),
        Descriptions::Own => {
            for (version, parts) in versions_mut(crd).zip(parts) {
                let is_foreign = |part: &&SchemaPart| match part.content {
                    Content::Builtin(_) => true,
                    Content::Unread => !part.at.is_custom,
                    _ => false,
                };
                for part in parts.iter().filter(is_foreign) {
                    let pointer = format!("/schema/openAPIV3Schema{}", part.at.pointer);
                    if let Some(foreign) = version.pointer_mut(&pointer) {
                        // The outermost description is that of the user's field, so it stays.
                        walk(foreign, "", &mut |schema, path| {
                            schema.retain(|keyword, _| keyword != "description" || path.is_empty());
                        });
                    }
                }
            }
        }
    }
}

/// kubectl writes `<`, `>` and `&` as six bytes each. The CRD's own annotations count twice.
fn applied_size(crd: &Value) -> usize {
    let text = crd.to_string();
    text.len()
        + 5 * text.matches(['<', '>', '&']).count()
        + crd["metadata"]["annotations"].to_string().len()
}
