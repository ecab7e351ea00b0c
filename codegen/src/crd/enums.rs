//! kube's CRD for one version, which kube cannot make for some enums.

use std::{collections::BTreeSet, panic};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;

use crate::{
    Error, Version,
    model::{
        Encoding, Field, FieldSchema, Shape, Style, Ty, TypeDef, TypeId, Types, Variant, Wire,
    },
};

const KEEP_AS_IT_IS: &str =
    "or give the field a schema of your own with `#[schemars(schema_with = \"..\")]`";

/// kube panics where it has no schema for an enum. The usual cases are found in the source beforehand.
pub(super) fn derived_crd(version: &Version, types: &Types) -> Result<Crd, Error> {
    let mut enums = Vec::new();
    collect_enums(
        types,
        &Ty::Local(types.root.clone()),
        "",
        &mut BTreeSet::new(),
        &mut enums,
    );
    let known_problems: Vec<_> = enums.iter().filter_map(EnumUse::problem).collect();
    if !known_problems.is_empty() {
        return Err(version.refusal(known_problems));
    }
    panic::catch_unwind(version.crd).map_err(|payload| {
        // A panic's payload is a `String` or a `&str`.
        let message = match payload.downcast_ref::<String>() {
            Some(message) => Some(message.as_str()),
            None => payload.downcast_ref::<&str>().copied(),
        };
        let mut problems: Vec<_> = enums.iter().filter_map(EnumUse::likely_cause_of_panic).collect();
        if problems.is_empty() {
            problems.push(format!(
                "kube cannot make its schema, as happens with a tagged or mixed enum from another crate ({})",
                message.unwrap_or_default()
            ));
        }
        version.refusal(problems)
    })
}

/// An enum whose schema is derived, and the first field that holds it.
struct EnumUse<'a> {
    def: &'a TypeDef,
    variants: Vec<&'a Variant>,
    field: String,
}

impl EnumUse<'_> {
    fn problem(&self) -> Option<String> {
        let Self {
            def,
            variants,
            field,
        } = self;
        let name = &def.name;
        let named = || {
            variants
                .iter()
                .filter(|variant| variant.wire_name.is_some())
        };
        match def.encoding {
            Encoding::Tagged { .. } if named().count() > 1 => Some(format!(
                "`{name}` in `{field}` has `#[serde(tag)]`, which a CRD cannot describe: remove that, so that each \
                 variant is a property, {KEEP_AS_IT_IS}"
            )),
            Encoding::Plain if named().any(|variant| variant.fields.style != Style::Unit) => {
                let unit = &named()
                    .find(|variant| variant.fields.style == Style::Unit)?
                    .name;
                Some(format!(
                    "`{name}` in `{field}` has variants with and without fields, so it is an object or a string: \
                     write `{unit} {{}}`, {KEEP_AS_IT_IS}"
                ))
            }
            _ => None,
        }
    }

    fn likely_cause_of_panic(&self) -> Option<String> {
        let Self {
            def,
            variants,
            field,
        } = self;
        if variants.iter().all(|variant| variant.wire_name.is_some()) {
            return None;
        }
        Some(format!(
            "`{}` in `{field}` is untagged, and kube cannot join its variants: give fields of one name one \
             type and one description, {KEEP_AS_IT_IS}",
            def.name
        ))
    }
}

fn collect_enums<'a>(
    types: &'a Types,
    ty: &Ty,
    field: &str,
    seen: &mut BTreeSet<TypeId>,
    enums: &mut Vec<EnumUse<'a>>,
) {
    let def = match ty {
        Ty::Option(inner) | Ty::Box(inner) | Ty::List(_, inner) | Ty::Map(_, _, inner) => {
            return collect_enums(types, inner, field, seen, enums);
        }
        Ty::Local(id) if types.defs[id].has_derived_schema && seen.insert(id.clone()) => {
            &types.defs[id]
        }
        Ty::Local(_) | Ty::Other(_) => return,
    };
    let fields: Vec<&Field> = match &def.shape {
        Shape::Struct(fields) => fields.list.iter().collect(),
        Shape::Enum(variants) => {
            let variants: Vec<_> = variants
                .iter()
                .filter(|variant| variant.is_in_schema)
                .collect();
            enums.push(EnumUse {
                def,
                variants: variants.clone(),
                field: field.into(),
            });
            variants
                .into_iter()
                .flat_map(|variant| &variant.fields.list)
                .collect()
        }
    };
    for inner in fields {
        if inner.schema != FieldSchema::Custom && inner.wire != Wire::Skipped {
            collect_enums(
                types,
                &inner.ty,
                &format!("{}::{}", def.name, inner.name()),
                seen,
                enums,
            );
        }
    }
}
