//! From structs, enums and aliases to the model.

use quote::{ToTokens, format_ident, quote};
use syn::{Attribute, Generics, Ident, Item, Member, Meta, Visibility, parse_quote};

use super::{
    attributes::{
        arguments, derived_root, derives, has, has_attribute, is_test_only, only, text_of,
    },
    names::{Target, access},
    reader::{MAX_DEPTH, Reader, Scope},
    wire,
};
use crate::{
    Error,
    model::{
        Absent, Access, Encoding, Field, FieldSchema, Fields, Omission, Shape, Style, Ty, TypeDef,
        TypeId, Variant, Wire,
    },
};

/// What a struct and an enum have in common.
struct Header<'a> {
    name: &'a Ident,
    attrs: &'a [Attribute],
    visibility: &'a Visibility,
    generics: &'a Generics,
}

/// What a container says of its fields.
#[derive(Clone, Copy)]
struct FieldRules<'a> {
    rename_all: Option<&'a str>,
    skips_none: bool,
    is_variant: bool,
    has_default: bool,
}

fn header(item: &Item) -> Option<Header<'_>> {
    let (name, attrs, visibility, generics) = match item {
        Item::Struct(item) => (&item.ident, &item.attrs, &item.vis, &item.generics),
        Item::Enum(item) => (&item.ident, &item.attrs, &item.vis, &item.generics),
        Item::Type(item) => (&item.ident, &item.attrs, &item.vis, &item.generics),
        _ => return None,
    };
    Some(Header {
        name,
        attrs,
        visibility,
        generics,
    })
}

pub(super) fn is_named(item: &Item, name: &Ident) -> bool {
    header(item).is_some_and(|header| header.name == name)
}

impl Reader {
    /// The type that a module defines under a name. `None` if its definition cannot be read.
    pub(super) fn item_type(
        &mut self,
        module: &[Ident],
        name: &Ident,
        given: Vec<Ty>,
    ) -> Result<Option<Ty>, Error> {
        let Some(source) = self.names.modules.get(module)? else {
            return Ok(None);
        };
        let is_its_spec = |item: &&Item| derived_root(item).is_some_and(|root| *name == root);
        let item = source
            .items
            .iter()
            .find(|item| is_named(item, name))
            .or_else(|| source.items.iter().find(is_its_spec));
        let Some((item, header)) = item.and_then(|item| Some((item, header(item)?))) else {
            return Ok(None);
        };
        if header.generics.params.len() != header.generics.type_params().count() {
            return Ok(None);
        }
        if self.depth == MAX_DEPTH {
            let problem = format!("`{name}` is nested more than {MAX_DEPTH} types deep");
            return Err(Error::Source {
                path: source.file.clone(),
                problem,
            });
        }

        self.depth += 1;
        let mut scope = Scope {
            module,
            parameters: Default::default(),
        };
        let mut given = given.into_iter();
        let mut all_arguments = Vec::new();
        for parameter in header.generics.type_params() {
            let argument = match (given.next(), &parameter.default) {
                (Some(argument), _) => argument,
                (None, Some((_, default))) => self.ty(default, &scope)?,
                (None, None) => Ty::other(parse_quote!(_)),
            };
            scope
                .parameters
                .insert(parameter.ident.clone(), argument.clone());
            all_arguments.push(argument);
        }
        let ty = match item {
            Item::Type(alias) => self.ty(&alias.ty, &scope)?,
            _ => Ty::Local(self.define(item, &header, name, scope, all_arguments)?),
        };
        self.depth -= 1;
        Ok(Some(ty))
    }

    fn define(
        &mut self,
        item: &Item,
        header: &Header,
        name: &Ident,
        mut scope: Scope,
        all_arguments: Vec<Ty>,
    ) -> Result<TypeId, Error> {
        let module = scope.module;
        let target = Target::Item(module.into(), name.clone());
        let (path, access) = self.names.best_path(&target, &[&self.registered])?;
        let spelt_arguments = all_arguments.iter().map(Ty::spelling);
        let generics = (!all_arguments.is_empty()).then(|| quote!(<#(#spelt_arguments),*>));
        let id = TypeId(quote!(#(#path)::* #generics).to_string());
        if !self.begun.insert(id.clone()) {
            return Ok(id);
        }
        scope
            .parameters
            .insert(format_ident!("Self"), Ty::Local(id.clone()));

        let serde = arguments(header.attrs, "serde");
        let has_custom_schema = has(
            &arguments(header.attrs, "schemars"),
            &["with", "schema_with"],
        );
        let mut def = TypeDef {
            name: name.clone(),
            home: module.into(),
            path: parse_quote!(#(#path)::*),
            arguments: all_arguments,
            access,
            is_own: self.own_modules.iter().any(|own| module.starts_with(own)),
            shape: Shape::Enum(Vec::new()),
            encoding: encoding(header.attrs, &serde),
            naming: only(&serde, &["rename_all"]),
            is_partial_eq: derives(header.attrs, "PartialEq"),
            has_default: derives(header.attrs, "Default")
                || self.implements("Default", module, name),
            has_drop: self.implements("Drop", module, name),
            has_derived_schema: !has_custom_schema
                && (derives(header.attrs, "JsonSchema") || derives(header.attrs, "KubeSchema")),
        };
        if header.name == name {
            def.shape = self.shape(item, header.attrs, &scope)?;
        } else {
            self.make_root(&mut def, header, &scope)?;
        }
        self.defs.insert(id.clone(), def);
        Ok(id)
    }

    /// Gives the root what kube-derive does, from the attributes of its spec.
    fn make_root(&mut self, root: &mut TypeDef, spec: &Header, scope: &Scope) -> Result<(), Error> {
        let kube = arguments(spec.attrs, "kube");
        let spec_name = spec.name;
        let visibility = spec.visibility;
        let flatten: Option<Attribute> =
            has(&kube, &["no_spec"]).then(|| parse_quote!(#[serde(flatten)]));
        let status = text_of(&kube, "status")
            .and_then(|path| syn::parse_str::<syn::Type>(&path).ok())
            .into_iter();
        let fields = syn::Fields::Named(parse_quote!({
            #visibility metadata: ::kube::api::ObjectMeta,
            #flatten #visibility spec: #spec_name,
            #(#[serde(skip_serializing_if = "Option::is_none")] #visibility status: Option<#status>,)*
        }));
        let rules = FieldRules {
            rename_all: None,
            skips_none: false,
            is_variant: false,
            has_default: false,
        };
        root.shape = Shape::Struct(self.fields(&fields, rules, scope)?);
        root.encoding = Encoding::Plain;
        root.naming = Vec::new();
        root.is_partial_eq = kube
            .chunks(1)
            .any(|one| text_of(one, "derive").is_some_and(|name| name == "PartialEq"));
        root.has_derived_schema = text_of(&kube, "schema").is_none_or(|mode| mode == "derived");
        Ok(())
    }

    fn shape(&mut self, item: &Item, attrs: &[Attribute], scope: &Scope) -> Result<Shape, Error> {
        let serde = arguments(attrs, "serde");
        let rename_all = text_of(&serde, "rename_all");
        let skips_none = has_attribute(attrs, "skip_serializing_none");
        let variants = match item {
            Item::Enum(item) => item
                .variants
                .iter()
                .filter(|variant| !is_test_only(&variant.attrs)),
            Item::Struct(item) => {
                let rules = FieldRules {
                    rename_all: rename_all.as_deref(),
                    skips_none,
                    is_variant: false,
                    has_default: has(&serde, &["default"]),
                };
                return Ok(Shape::Struct(self.fields(&item.fields, rules, scope)?));
            }
            _ => return Ok(Shape::Enum(Vec::new())),
        };
        let variant = |variant: &syn::Variant| {
            let own = arguments(&variant.attrs, "serde");
            let rename_fields =
                text_of(&own, "rename_all").or_else(|| text_of(&serde, "rename_all_fields"));
            let rules = FieldRules {
                rename_all: rename_fields.as_deref(),
                skips_none,
                is_variant: true,
                has_default: false,
            };
            let is_named = !has(&own, &["untagged"]) && !has(&serde, &["untagged"]);
            let for_schema = [own.clone(), arguments(&variant.attrs, "schemars")].concat();
            Ok(Variant {
                name: variant.ident.clone(),
                wire_name: is_named
                    .then(|| wire::variant_name(&variant.ident, &own, rename_all.as_deref())),
                fields: self.fields(&variant.fields, rules, scope)?,
                is_in_schema: !has(&for_schema, &["skip", "skip_deserializing"]),
            })
        };
        Ok(Shape::Enum(
            variants.map(variant).collect::<Result<_, Error>>()?,
        ))
    }

    fn fields(
        &mut self,
        fields: &syn::Fields,
        rules: FieldRules,
        scope: &Scope,
    ) -> Result<Fields, Error> {
        let mut list = Vec::new();
        for (field, member) in fields.iter().zip(fields.members()) {
            if !is_test_only(&field.attrs) {
                list.push(self.field(field, member, rules, scope)?);
            }
        }
        let style = match fields {
            syn::Fields::Named(_) => Style::Named,
            syn::Fields::Unnamed(_) => Style::Tuple,
            syn::Fields::Unit => Style::Unit,
        };
        Ok(Fields { style, list })
    }

    fn field(
        &mut self,
        field: &syn::Field,
        member: Member,
        rules: FieldRules,
        scope: &Scope,
    ) -> Result<Field, Error> {
        let serde = arguments(&field.attrs, "serde");
        let schemars = arguments(&field.attrs, "schemars");
        let read_name = field
            .ident
            .as_ref()
            .map(|name| wire::field_name(name, &serde, rules.rename_all))
            .unwrap_or_default();
        let wire = match &member {
            _ if has(&serde, &["skip", "skip_serializing"]) => Wire::Skipped,
            _ if has(&serde, &["flatten"]) => Wire::Flattened,
            Member::Named(_) => Wire::Named(read_name.clone()),
            Member::Unnamed(_) => Wire::Positional,
        };
        let ty = self.ty(&field.ty, scope)?;
        let omission = match text_of(&serde, "skip_serializing_if") {
            Some(test) if test.ends_with("::is_none") => Omission::WhenNone,
            Some(_) => Omission::Sometimes,
            None if rules.skips_none
                && matches!(ty, Ty::Option(_))
                && !has_attribute(&field.attrs, "serialize_always") =>
            {
                Omission::WhenNone
            }
            None => Omission::Never,
        };
        let schema = if has(&schemars, &["with", "schema_with"]) {
            FieldSchema::Custom
        } else if has(&schemars, &["required"]) {
            FieldSchema::Required
        } else {
            FieldSchema::OfItsType
        };
        Ok(Field {
            member,
            ty,
            access: if rules.is_variant {
                Access::Public
            } else {
                access(&field.vis, scope.module)
            },
            is_conditional: has_attribute(&field.attrs, "cfg"),
            naming: only(&serde, &["rename", "flatten"]),
            wire,
            read_name,
            omission,
            absent: match (text_of(&serde, "default"), has(&serde, &["default"])) {
                (None, true) => Absent::DefaultOfItsType,
                (None, false) if !rules.has_default => Absent::NoDefault,
                _ => Absent::OwnDefault,
            },
            serializer: self.serializer(&field.attrs, &serde, scope)?,
            schema,
        })
    }

    fn serializer(
        &self,
        attrs: &[Attribute],
        serde: &[Meta],
        scope: &Scope,
    ) -> Result<Option<String>, Error> {
        let Some(text) = text_of(serde, "with").or_else(|| text_of(serde, "serialize_with")) else {
            let serde_as = attrs.iter().find(|attr| attr.path().is_ident("serde_as"));
            return Ok(serde_as.map(|attr| attr.to_token_stream().to_string()));
        };
        let Ok(path) = syn::parse_str::<syn::Path>(&text) else {
            return Ok(Some(text));
        };
        let path: Vec<_> = path
            .segments
            .into_iter()
            .map(|segment| segment.ident)
            .collect();
        let local = match path.as_slice() {
            [name] => self.source_of(&Target::Item(scope.module.into(), name.clone()))?,
            _ => None,
        };
        let target = self.names.resolve(scope.module, &path)?;
        if let Some(source) = local.or(self.source_of(&target)?) {
            return Ok(Some(source));
        }
        Ok(Some(
            target
                .absolute()
                .iter()
                .map(Ident::to_string)
                .collect::<Vec<_>>()
                .join("::"),
        ))
    }

    /// Versions that are copies of each other have equal functions under different paths.
    fn source_of(&self, target: &Target) -> Result<Option<String>, Error> {
        let (module, function) = match target {
            Target::Module(module) => (module, None),
            Target::Item(module, function) => (module, Some(function)),
            Target::Unread(_) => return Ok(None),
        };
        let Some(source) = self.names.modules.get(module)? else {
            return Ok(None);
        };
        let is_wanted = |item: &&Item| {
            function.is_none_or(|name| matches!(item, Item::Fn(it) if it.sig.ident == *name))
        };
        let items = source.items.iter().filter(is_wanted);
        Ok(Some(quote!(#(#items)*).to_string()).filter(|text| !text.is_empty()))
    }
}

fn encoding(attrs: &[Attribute], serde: &[Meta]) -> Encoding {
    if !derives(attrs, "Serialize") || has(serde, &["into"]) {
        Encoding::Custom
    } else if has(serde, &["transparent"]) {
        Encoding::Transparent
    } else if has(serde, &["untagged"]) {
        Encoding::Untagged
    } else if let Some(tag) = text_of(serde, "tag") {
        Encoding::Tagged {
            tag,
            content: text_of(serde, "content"),
        }
    } else {
        Encoding::Plain
    }
}
