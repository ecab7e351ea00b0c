//! How two versions differ on the wire, as code that builds a `json::Mapping`.

use proc_macro2::TokenStream;
use quote::quote;
use serde_json::Value;

use super::{
    from_impls::apply,
    mapped::{Form, Mapped},
    pairing::{
        Body, Conversion, FieldPair, FieldPairs, HERE, Pairing, STORAGE, Step, VariantPair,
        innermost,
    },
    paths::{local_path, type_path},
    requirements::{Need, is_required, requirements},
    sharing::LoneField,
};
use crate::{
    Error,
    emit::tokens::raw_string,
    kind::Absence,
    model::{
        Absent, Access, Encoding, Field, KindModel, Omission, Style, Ty, TypeId, Variant,
        VersionModel, Wire,
    },
};

/// The functions that convert the JSON of a version, as hidden ones of its root.
pub(super) fn json_conversions(
    kind: &KindModel,
    version: &VersionModel,
    pairings: &[Pairing],
    lone_fields: &mut Vec<LoneField>,
) -> Result<TokenStream, Error> {
    let versions = [version, kind.storage()];
    let mut mapper = Mapper {
        versions,
        pairings,
        enclosing: Vec::new(),
        problems: Vec::new(),
        lone_fields: Vec::new(),
    };
    let roots = versions.map(|version| Ty::Local(version.types.root.clone()));
    let mapping = mapper
        .value(
            &Step::Into,
            roots.each_ref(),
            versions.map(|version| &version.schema),
        )
        .code();
    if !mapper.problems.is_empty() {
        return Err(Error::Unconvertible {
            kind: kind.name().into(),
            version: version.name.clone(),
            storage: kind.storage().name.clone(),
            differences: mapper.problems,
        });
    }
    let [here, stored] = versions.map(|version| local_path(version, &version.types.root));
    let api_version = kind.api_version(version);
    lone_fields.extend(mapper.lone_fields);
    Ok(quote! {
        impl #here {
            /// For the conversion webhook.
            #[doc(hidden)]
            pub fn json_to_storage(object: &serde_json::Value) -> serde_json::Result<serde_json::Value> {
                json::convert::<Self>(object, json::Side::Here, #api_version, &versions())
            }

            /// For the conversion webhook.
            #[doc(hidden)]
            pub fn json_from_storage(object: &serde_json::Value) -> serde_json::Result<serde_json::Value> {
                json::convert::<#stored>(object, json::Side::Storage, #api_version, &versions())
            }

            fn json_mapping() -> json::Mapping {
                #mapping
            }
        }
    })
}

/// The function that gives the mappings of all versions. An entry of one may be for a field of another.
pub(super) fn json_versions(kind: &KindModel) -> TokenStream {
    let storage = kind.api_version(kind.storage());
    let others = kind.others().map(|version| {
        let api_version = kind.api_version(version);
        let root = local_path(version, &version.types.root);
        quote!(json::Version { api_version: #api_version, mapping: #root::json_mapping() })
    });
    quote! {
        fn versions() -> json::Versions {
            json::Versions { storage: #storage, others: Vec::from([#(#others),*]) }
        }
    }
}

/// The schema of one place in each version.
type Schemas<'a> = [&'a Value; 2];

struct Mapper<'a> {
    versions: [&'a VersionModel; 2],
    pairings: &'a [Pairing<'a>],
    enclosing: Vec<&'a [TypeId; 2]>,
    problems: Vec<String>,
    lone_fields: Vec<LoneField>,
}

impl<'a> Mapper<'a> {
    fn value(&mut self, step: &Step, types: [&Ty; 2], schemas: Schemas) -> Mapped {
        match (step, types) {
            (Step::Move, _) => Mapped::default(),
            (Step::Option(step), [Ty::Option(a), Ty::Option(b)])
            | (Step::Box(step), [Ty::Box(a), Ty::Box(b)]) => self.value(step, [a, b], schemas),
            (Step::List(step), [Ty::List(_, a), Ty::List(_, b)]) => {
                let item = self.value(step, [a, b], schemas.map(|list| &list["items"]));
                self.list(item, schemas)
            }
            (Step::Map(key_step, step), [Ty::Map(_, key_a, a), Ty::Map(_, key_b, b)]) => {
                let key = self.value(key_step, [key_a, key_b], [&Value::Null; 2]);
                let value = self.value(
                    step,
                    [a, b],
                    schemas.map(|map| &map["additionalProperties"]),
                );
                if key.is_same() && value.is_same() {
                    return value;
                }
                let [key_code, value_code] = [&key, &value].map(Mapped::code);
                let form = Form::Other(
                    quote!(json::Mapping::Entries(Box::new(#key_code), Box::new(#value_code))),
                );
                Mapped { form, ..value }
            }
            _ => match self.field_by_field(types, schemas) {
                Some(mapped) => mapped,
                None => self.typed(types, schemas, |from, _| {
                    let converted = apply(step, from);
                    quote!(Ok(#converted))
                }),
            },
        }
    }

    fn list(&mut self, item: Mapped, schemas: Schemas) -> Mapped {
        if item.is_same() {
            return item;
        }
        let [keys, stored_keys] = schemas.map(|list| &list["x-kubernetes-list-map-keys"]);
        let names: Vec<_> = keys
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .collect();
        if names.is_empty() || keys != stored_keys || names.iter().any(|name| item.has_member(name))
        {
            self.problems.extend(item.carried.iter().map(|field| {
                format!(
                    "`{field}` is in a list whose items cannot be told apart, so it cannot be carried: give the list \
                     the same keys in both versions, as in `#[schemars(extend(\"x-kubernetes-list-type\" = \"map\", \
                     \"x-kubernetes-list-map-keys\" = [\"name\"]))]`"
                )
            }));
        }
        let code = item.code();
        Mapped {
            form: Form::Other(quote!(json::Mapping::Items(&[#(#names),*], Box::new(#code)))),
            ..item
        }
    }

    /// `None` if only the Rust types can convert these.
    fn field_by_field(&mut self, types: [&Ty; 2], schemas: Schemas) -> Option<Mapped> {
        let pairing = self
            .pairing(types)
            .filter(|pairing| !self.enclosing.contains(&&pairing.ids))?;
        let [def, stored_def] =
            [HERE, STORAGE].map(|side| &self.versions[side].types.defs[&pairing.ids[side]]);
        let owner = def.name.to_string();
        let is_root = self.enclosing.is_empty();
        self.enclosing.push(&pairing.ids);
        let mapped = match (&pairing.body, &def.encoding, &stored_def.encoding) {
            (Body::Struct(pairs), Encoding::Plain, Encoding::Plain) => {
                self.fields(&owner, pairs, schemas)
            }
            // A hand-written root has its own `Serialize` only to add `apiVersion` and `kind`.
            (Body::Struct(pairs), ..) if is_root => self.fields(&owner, pairs, schemas),
            (Body::Struct(pairs), Encoding::Transparent, Encoding::Transparent) => {
                match pairs.list.as_slice() {
                    [only] => self.content(only, schemas),
                    _ => None,
                }
            }
            (Body::Enum(variants), Encoding::Plain, Encoding::Plain) => {
                self.variants(&owner, variants, schemas)
            }
            (Body::Enum(variants), Encoding::Untagged, Encoding::Untagged) => {
                self.untagged(&owner, variants, schemas)
            }
            _ => None,
        };
        self.enclosing.pop();
        mapped
    }

    fn pairing(&self, types: [&Ty; 2]) -> Option<&'a Pairing<'a>> {
        let [Ty::Local(here), Ty::Local(stored)] = types else {
            return None;
        };
        self.pairings
            .iter()
            .find(|pairing| pairing.ids.each_ref() == [here, stored])
    }

    fn variants(
        &mut self,
        owner: &str,
        variants: &[VariantPair],
        schemas: Schemas,
    ) -> Option<Mapped> {
        let mut mapped = Mapped::default();
        for VariantPair {
            variants: [here, stored],
            fields: pairs,
        } in variants
        {
            match (&here.wire_name, &stored.wire_name) {
                (Some(here), Some(stored)) => {
                    let schemas = [
                        &schemas[HERE]["properties"][here],
                        &schemas[STORAGE]["properties"][stored],
                    ];
                    let inner = self.fields(owner, pairs, schemas)?;
                    if here != stored || !inner.is_same() {
                        let code = inner.code();
                        mapped.add(here, quote!(json::Member::both(#here, #stored, #code)));
                    }
                    mapped.carried.extend(inner.carried);
                }
                (None, None) if self.fields(owner, pairs, schemas)?.is_same() => {}
                _ => return None,
            }
        }
        Some(mapped)
    }

    /// The variants share one object, so this works if each field that differs is in only one.
    fn untagged(
        &mut self,
        owner: &str,
        variants: &[VariantPair],
        schemas: Schemas,
    ) -> Option<Mapped> {
        let mut by_variant = Vec::new();
        for variant in variants {
            by_variant.push(self.fields(owner, &variant.fields, schemas)?);
        }
        let mut all = Mapped::default();
        for (index, mapped) in by_variant.iter().enumerate() {
            let members = match &mapped.form {
                Form::Same => continue,
                Form::Members(members) => members,
                Form::Other(_) => return None,
            };
            let pairs = &variants[index].fields.list;
            let has_lone_field = pairs
                .iter()
                .any(|pair| pair.fields.iter().any(Option::is_none));
            if has_lone_field || !mapped.carried.is_empty() {
                return None;
            }
            for (name, member) in members {
                for (other_index, other) in variants.iter().enumerate() {
                    if other_index != index && may_have_property(other.variants[HERE], name) {
                        return None;
                    }
                }
                all.add(name, member.clone());
            }
        }
        Some(all)
    }

    fn fields(&mut self, owner: &str, pairs: &FieldPairs, schemas: Schemas) -> Option<Mapped> {
        match (pairs.styles, pairs.list.as_slice()) {
            ([Style::Tuple, Style::Tuple], [only]) => return self.content(only, schemas),
            ([Style::Named, Style::Named] | [Style::Unit, Style::Unit], _) => {}
            _ => return None,
        }
        let mut mapped = Mapped::default();
        for pair in &pairs.list {
            match pair.fields.map(wire_of) {
                [None, None] => {}
                [Some(Wire::Named(here)), Some(Wire::Named(stored))] => {
                    self.shared_field(pair, [here, stored], schemas, &mut mapped)?;
                }
                [Some(Wire::Flattened), Some(Wire::Flattened)] => {
                    let inner = self.content(pair, schemas)?;
                    mapped.carried.extend(inner.carried);
                    match inner.form {
                        Form::Same => {}
                        Form::Members(members) => {
                            for (name, member) in members {
                                mapped.add(&name, member);
                            }
                        }
                        Form::Other(_) => return None,
                    }
                }
                [Some(Wire::Named(name)), None] => {
                    self.lone_field(owner, pair, HERE, name, schemas[HERE], &mut mapped)?
                }
                [None, Some(Wire::Named(name))] => {
                    self.lone_field(owner, pair, STORAGE, name, schemas[STORAGE], &mut mapped)?
                }
                _ => return None,
            }
        }
        Some(mapped)
    }

    /// The value of a field that both versions have.
    fn content(&mut self, pair: &FieldPair, schemas: Schemas) -> Option<Mapped> {
        let [here, stored] = [pair.fields[HERE]?, pair.fields[STORAGE]?];
        let types = [&here.ty, &stored.ty];
        let is_written_by_its_type = here.serializer.is_none() && stored.serializer.is_none();
        match &pair.conversion {
            Conversion::Generated(Step::Move) if here.serializer == stored.serializer => {
                Some(Mapped::default())
            }
            Conversion::Generated(step) if is_written_by_its_type => {
                Some(self.value(step, types, schemas))
            }
            functions if is_written_by_its_type => {
                Some(self.typed(types, schemas, |from, side| functions.result_of(from, side)))
            }
            _ => None,
        }
    }

    fn shared_field(
        &mut self,
        pair: &FieldPair,
        names: [&String; 2],
        parents: Schemas,
        mapped: &mut Mapped,
    ) -> Option<()> {
        let inner = self.content(
            pair,
            [HERE, STORAGE].map(|side| &parents[side]["properties"][names[side]]),
        )?;
        let mut fills = TokenStream::new();
        for (from, to) in [(HERE, STORAGE), (STORAGE, HERE)] {
            let [source, target] = [pair.fields[from]?, pair.fields[to]?];
            let is_computed = matches!(
                pair.conversion,
                Conversion::Functions(_) | Conversion::Fallible(_)
            );
            let is_always_there = is_required(parents[from], names[from])
                || !parents[from]["properties"][names[from]]["default"].is_null();
            if source.absent == Absent::OwnDefault
                && !is_always_there
                && (is_computed || target.absent != Absent::OwnDefault)
            {
                // Only serde can name that function.
                return None;
            }
            let has_nothing = !is_always_there && self.has_known_default(source, from);
            if has_nothing && (is_computed || is_required(parents[to], names[to])) {
                let source_type = type_path(self.versions[from], &source.ty);
                let value = pair.conversion.of(quote!(<#source_type>::default()), from);
                fills.extend(self.fill(target, to, value));
            }
        }
        let [here, stored] = names;
        if here != stored || !inner.is_same() || !fills.is_empty() {
            let code = inner.code();
            mapped.add(
                here,
                quote!(json::Member::both(#here, #stored, #code) #fills),
            );
        }
        mapped.carried.extend(inner.carried);
        Some(())
    }

    fn lone_field(
        &mut self,
        owner: &str,
        pair: &FieldPair,
        side: usize,
        name: &str,
        parent: &Value,
        mapped: &mut Mapped,
    ) -> Option<()> {
        let Conversion::Absent(absence) = pair.conversion else {
            return None;
        };
        let field = pair.fields[side]?;
        let side_code = side_code(side);
        let mut member = quote!(json::Member::only(#side_code, #name));
        let default = &parent["properties"][name]["default"];
        if !default.is_null() {
            let text = default.to_string();
            member.extend(quote!(.filled(#side_code, || serde_json::from_str(#text))));
        } else if is_required(parent, name) {
            if field.serializer.is_some() {
                return None;
            }
            member.extend(self.fill(field, side, quote!(Default::default())));
        }
        if absence == Absence::Carried {
            let type_ = if field.serializer.is_some() {
                quote!(serde_json::Value)
            } else {
                self.name(&field.ty, side)
            };
            let shared_name = &pair.stored_name;
            member.extend(quote!(.carried::<#type_>(#shared_name)));
            if let (HERE, Some(ids)) = (side, self.enclosing.last()) {
                self.lone_fields.push(LoneField {
                    version: self.versions[HERE].name.clone(),
                    owner: owner.into(),
                    name: field.name(),
                    shared_as: (ids[STORAGE].clone(), shared_name.clone()),
                    schema: parent["properties"][name].clone(),
                });
            }
            mapped.carried.push(format!("{owner}::{}", field.name()));
        }
        mapped.add(name, member);
        Some(())
    }

    fn has_known_default(&self, field: &Field, side: usize) -> bool {
        let has_default = match &field.ty {
            Ty::Option(_) => return true,
            Ty::List(..) | Ty::Map(..) => true,
            Ty::Local(id) => self.versions[side].types.defs[id].has_default,
            Ty::Other(other) => {
                matches!(&other.type_, syn::Type::Path(it) if it.path.get_ident().is_some())
            }
            Ty::Box(_) => false,
        };
        // Otherwise the schema has the default, and the server has filled it in.
        has_default && field.omission != Omission::Never && field.serializer.is_none()
    }

    fn fill(&mut self, field: &Field, side: usize, value: TokenStream) -> TokenStream {
        let type_ = self.name(&field.ty, side);
        let side = side_code(side);
        quote!(.filled(#side, || serde_json::to_value::<#type_>(#value)))
    }

    /// `convert` gives the `Result` for a value and its side.
    fn typed(
        &mut self,
        types: [&Ty; 2],
        schemas: Schemas,
        convert: impl Fn(TokenStream, usize) -> TokenStream,
    ) -> Mapped {
        self.refuse_what_needs_json(types, &mut Vec::new());
        let functions = [HERE, STORAGE].map(|from| {
            let [source, target] = [from, 1 - from].map(|side| self.name(types[side], side));
            let schema = raw_string(&requirements(schemas[from], Need::Optional).to_string());
            let value = convert(quote!(from), from);
            quote!(|value| json::partial::typed::<#source, #target>(value, #schema, |from| #value))
        });
        Mapped {
            form: Form::Other(quote!(json::Mapping::Typed([#(#functions),*]))),
            carried: Vec::new(),
        }
    }

    fn refuse_what_needs_json(&mut self, types: [&Ty; 2], seen: &mut Vec<&'a [TypeId; 2]>) {
        let inner = innermost(types);
        let is_new = |pairing: &&Pairing| {
            inner == Some(pairing.ids.each_ref()) && !seen.contains(&&pairing.ids)
        };
        let Some(Pairing { ids, body }) = self.pairings.iter().find(is_new) else {
            return;
        };
        seen.push(ids);
        for pair in body.pairs() {
            match (&pair.conversion, pair.fields) {
                (Conversion::Generated(_), [Some(a), Some(b)]) => {
                    self.refuse_what_needs_json([&a.ty, &b.ty], seen)
                }
                (Conversion::Absent(Absence::Carried), [Some(field), _] | [_, Some(field)]) => {
                    let [owner, outer] =
                        [ids, seen[0]].map(|ids| &self.versions[HERE].types.defs[&ids[HERE]].name);
                    self.problems.push(format!(
                        "`{owner}::{}` cannot be carried, since serde attributes give `{outer}` a form that only Rust \
                         code can convert: add the field to both versions",
                        field.name()
                    ));
                }
                (Conversion::Fallible(_), [Some(field), _]) => {
                    let [owner, outer] =
                        [ids, seen[0]].map(|ids| &self.versions[HERE].types.defs[&ids[HERE]].name);
                    self.problems.push(format!(
                        "the conversion of `{owner}::{}` cannot return an error, since serde attributes give `{outer}` a \
                         form that only `From` can convert: write `.try_converted` for the field that holds `{outer}`",
                        field.name()
                    ));
                }
                _ => {}
            }
        }
    }

    fn name(&mut self, ty: &Ty, side: usize) -> TokenStream {
        self.problems.extend(
            self.versions[side]
                .types
                .obstacle_to_naming(ty, Access::Crate),
        );
        type_path(self.versions[side], ty)
    }
}

/// Where serde writes the field. `None` if the version lacks it or serde skips it.
fn wire_of(field: Option<&Field>) -> Option<&Wire> {
    match &field?.wire {
        Wire::Skipped => None,
        wire => Some(wire),
    }
}

/// A field that is not written under one name, such as a flattened one, may have any property.
fn may_have_property(variant: &Variant, name: &str) -> bool {
    variant.fields.list.iter().any(|field| match &field.wire {
        Wire::Named(own) => own == name,
        _ => true,
    })
}

fn side_code(side: usize) -> TokenStream {
    if side == HERE {
        quote!(json::Side::Here)
    } else {
        quote!(json::Side::Storage)
    }
}
