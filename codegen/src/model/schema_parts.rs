//! Which Rust field or type each part of a version's schema comes from.

use serde_json::Value;

use super::types::{
    Absent, Encoding, Field, FieldSchema, Fields, Omission, Shape, Ty, TypeDef, TypeId, Types,
    Variant, Wire,
};

pub(crate) struct SchemaPart {
    pub at: Location,
    pub content: Content,
}

#[derive(Clone, Default)]
pub(crate) struct Location {
    /// The JSON pointer into the schema.
    pub pointer: String,
    /// The field on the wire, such as `.spec.ports[*]`.
    pub path: String,
    /// The nearest Rust field, such as `ThingSpec::ports`.
    pub origin: String,
    /// Whether the user has written this part of the schema.
    pub is_custom: bool,
}

pub(crate) enum Content {
    Field(Nulls),
    /// A field for which serde has a default.
    Defaulted,
    /// A field that serde sends, and the schema lacks.
    Undeclared,
    /// An `Option` that serde leaves out, and that a schema of the user's has made required.
    Optional {
        name: String,
    },
    /// Any other field that serde may leave out, and the schema requires.
    Unsent,
    /// A list of `Condition`.
    Conditions,
    /// The k8s-openapi type with this name.
    Builtin(String),
    /// An untagged enum of an integer and a string.
    IntOrString,
    /// Any other type whose source was not read.
    Unread,
}

/// Whether serde ever sends a field as null.
#[derive(PartialEq)]
pub(crate) enum Nulls {
    Sent,
    NotSent,
    Unknown,
}

pub(crate) fn schema_parts(types: &Types, schema: &Value) -> Vec<SchemaPart> {
    let mut walker = Walker {
        types,
        schema,
        enclosing: Vec::new(),
        parts: Vec::new(),
    };
    let root = types.root();
    if let Shape::Struct(fields) = &root.shape {
        for field in fields.list.iter().filter(|field| !field.is_standard()) {
            walker.field(root, &root.name.to_string(), field, &Location::default());
        }
    }
    walker.parts
}

impl Location {
    fn property(&self, name: &str) -> Self {
        let escaped = name.replace('~', "~0").replace('/', "~1");
        self.below(&format!("properties/{escaped}"), &format!(".{name}"))
    }

    fn below(&self, pointer: &str, path: &str) -> Self {
        Self {
            pointer: format!("{}/{pointer}", self.pointer),
            path: format!("{}{path}", self.path),
            ..self.clone()
        }
    }
}

struct Walker<'a> {
    types: &'a Types,
    schema: &'a Value,
    enclosing: Vec<&'a TypeId>,
    parts: Vec<SchemaPart>,
}

impl<'a> Walker<'a> {
    fn node(&self, at: &Location) -> &'a Value {
        self.schema.pointer(&at.pointer).unwrap_or(&Value::Null)
    }

    fn add(&mut self, at: &Location, content: Content) {
        self.parts.push(SchemaPart {
            at: at.clone(),
            content,
        });
    }

    fn value(&mut self, ty: &'a Ty, at: &Location) {
        if !self.node(at).is_object() {
            return;
        }
        match ty {
            Ty::Option(inner) | Ty::Box(inner) => self.value(inner, at),
            Ty::List(_, item) => {
                if item.is_condition() {
                    self.add(at, Content::Conditions);
                }
                self.value(item, &at.below("items", "[*]"));
            }
            Ty::Map(_, _, value) => self.value(value, &at.below("additionalProperties", "[*]")),
            Ty::Other(_) => self.add(
                at,
                ty.builtin_name().map_or(Content::Unread, Content::Builtin),
            ),
            Ty::Local(id) if self.enclosing.contains(&id) => {}
            Ty::Local(id) => {
                self.enclosing.push(id);
                self.definition(&self.types.defs[id], at);
                self.enclosing.pop();
            }
        }
    }

    fn definition(&mut self, def: &'a TypeDef, at: &Location) {
        let at = &Location {
            is_custom: at.is_custom || !def.has_derived_schema,
            ..at.clone()
        };
        let variants = match (&def.shape, &def.encoding) {
            (_, Encoding::Custom) => return,
            (Shape::Struct(fields), Encoding::Transparent) => {
                for field in fields
                    .list
                    .iter()
                    .filter(|field| field.wire != Wire::Skipped)
                {
                    self.content(field, at);
                }
                return;
            }
            (Shape::Struct(fields), encoding) => {
                if let Encoding::Tagged { tag, .. } = encoding {
                    let origin = format!("#[serde(tag)] {}", def.name);
                    self.check_declared(
                        &Location {
                            origin,
                            ..at.property(tag)
                        },
                        at,
                    );
                }
                return self.fields(def, &def.name.to_string(), fields, at);
            }
            (Shape::Enum(variants), Encoding::Untagged) if is_int_or_string(variants) => {
                return self.add(at, Content::IntOrString);
            }
            (Shape::Enum(variants), _) => variants,
        };
        for variant in variants.iter().filter(|variant| variant.is_in_schema) {
            let at = match (&def.encoding, &variant.wire_name) {
                (Encoding::Plain, Some(name))
                | (
                    Encoding::Tagged {
                        content: Some(name),
                        ..
                    },
                    Some(_),
                ) => at.property(name),
                _ => at.clone(),
            };
            self.fields(
                def,
                &format!("{}::{}", def.name, variant.name),
                &variant.fields,
                &at,
            );
        }
    }

    fn fields(&mut self, def: &TypeDef, owner: &str, fields: &'a Fields, at: &Location) {
        if let Some(only) = fields.newtype() {
            return self.content(only, at);
        }
        for field in &fields.list {
            self.field(def, owner, field, at);
        }
    }

    fn field(&mut self, def: &TypeDef, owner: &str, field: &'a Field, parent: &Location) {
        let origin = format!("{owner}::{}", field.name());
        let (name, at) = match &field.wire {
            Wire::Named(name) => (
                name,
                Location {
                    origin,
                    ..parent.property(name)
                },
            ),
            Wire::Flattened => {
                return self.content(
                    field,
                    &Location {
                        origin,
                        ..parent.clone()
                    },
                );
            }
            Wire::Skipped
                if field.absent == Absent::NoDefault
                    && self.is_required(parent, &field.read_name) =>
            {
                return self.add(
                    &Location {
                        origin,
                        ..parent.property(&field.read_name)
                    },
                    Content::Unsent,
                );
            }
            Wire::Positional | Wire::Skipped => return,
        };
        if !self.node(&at).is_object() {
            if def.encoding != Encoding::Custom && !field.is_conditional {
                self.check_declared(&at, parent);
            }
            return;
        }
        self.content(field, &at);
        self.add(&at, Content::Field(nulls(field)));
        if field.absent != Absent::NoDefault && !at.is_custom {
            self.add(&at, Content::Defaulted);
        }
        if self.is_required(parent, name)
            && field.schema != FieldSchema::Required
            && !parent.is_custom
        {
            match (field.omission, field.absent) {
                (Omission::WhenNone, _) => {
                    self.add(parent, Content::Optional { name: name.clone() })
                }
                (Omission::Sometimes, Absent::NoDefault) => self.add(&at, Content::Unsent),
                _ => {}
            }
        }
    }

    fn is_required(&self, object: &Location, name: &str) -> bool {
        self.node(object)["required"]
            .as_array()
            .is_some_and(|required| required.iter().any(|it| it == name))
    }

    fn check_declared(&mut self, at: &Location, parent: &Location) {
        let object = self.node(parent);
        let is_pruned = self.node(at).is_null()
            && object["type"] == "object"
            && object["x-kubernetes-preserve-unknown-fields"] != true
            && object["additionalProperties"].is_null();
        if is_pruned {
            self.add(at, Content::Undeclared);
        }
    }

    fn content(&mut self, field: &'a Field, at: &Location) {
        if field.serializer.is_none() {
            let is_custom = at.is_custom || field.schema == FieldSchema::Custom;
            self.value(
                &field.ty,
                &Location {
                    is_custom,
                    ..at.clone()
                },
            );
        }
    }
}

fn is_int_or_string(variants: &[Variant]) -> bool {
    const INTEGERS: [&str; 10] = [
        "i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32", "u64", "usize",
    ];
    let held = |variant: &Variant| Some(variant.fields.newtype()?.ty.spelling().to_string());
    let [Some(first), Some(second)] = &variants.iter().map(held).collect::<Vec<_>>()[..] else {
        return false;
    };
    [[first, second], [second, first]]
        .iter()
        .any(|[number, text]| INTEGERS.contains(&number.as_str()) && *text == "String")
}

fn nulls(field: &Field) -> Nulls {
    match (&field.ty, field.omission) {
        _ if field.schema == FieldSchema::Required => Nulls::Unknown,
        (Ty::Option(_), Omission::Never) => Nulls::Sent,
        (Ty::Option(inner), _) if matches!(**inner, Ty::Option(_)) => Nulls::Sent,
        (Ty::Option(_), Omission::WhenNone) => Nulls::NotSent,
        (other, _) if other.builtin_name().is_some() => Nulls::NotSent,
        _ => Nulls::Unknown,
    }
}
