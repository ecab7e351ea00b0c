//! The versions of one made-up API, as a tree of fields from which its source and its objects follow.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::support::pick;

pub struct Family {
    pub name: String,
    pub versions: usize,
    pub fields: Vec<Field>,
}

pub struct Field {
    /// It is unique in the family.
    pub id: usize,
    /// Its name in each version that has it.
    pub names: Vec<Option<String>>,
    pub shape: Shape,
}

pub enum Shape {
    Text,
    /// Whether each version writes it as text.
    Number(Vec<bool>),
    Struct(Vec<Field>),
    List(Vec<Field>),
    Map(Vec<Field>),
}

impl Family {
    pub fn random(name: String, versions: usize, rng: &mut Rng) -> Self {
        let mut maker = Maker {
            rng,
            versions,
            next_id: 0,
        };
        let fields = maker.fields(3, &vec![true; versions]);
        Self {
            name,
            versions,
            fields,
        }
    }

    pub fn api_version(&self, version: usize) -> String {
        format!("{}.example.com/v{}", self.name, version + 1)
    }

    /// The module of one version, in the release that stores `storage`.
    pub fn source(&self, version: usize, storage: usize) -> String {
        let kube = format!(
            "#[derive(kube::CustomResource)]\n#[kube(group = \"{}.example.com\", version = \"v{}\", kind = \"Thing\", namespaced, storage = {})]\n",
            self.name,
            version + 1,
            version == storage
        );
        kube + &struct_source("ThingSpec", &self.fields, version, false)
    }

    /// The calls on `Version` that docs/evolution.md asks for.
    pub fn declarations(&self, version: usize, storage: usize) -> String {
        declarations("ThingSpec", &self.fields, version, storage)
    }

    /// The spec that `reader` has to show of an object that `writer` has written. `seed` chooses its fields.
    pub fn spec(&self, writer: usize, reader: usize, seed: u64) -> Value {
        members(&self.fields, [writer, reader], seed).into()
    }
}

impl Field {
    fn children(&self) -> &[Field] {
        match &self.shape {
            Shape::Struct(fields) | Shape::List(fields) | Shape::Map(fields) => fields,
            Shape::Text | Shape::Number(_) => &[],
        }
    }
}

struct Maker<'a> {
    rng: &'a mut Rng,
    versions: usize,
    next_id: usize,
}

impl Maker<'_> {
    /// `has_parent` says which versions have the struct.
    fn fields(&mut self, depth: usize, has_parent: &[bool]) -> Vec<Field> {
        (0..3)
            .map(|index| self.field(if index == 0 { 0 } else { depth }, has_parent))
            .collect()
    }

    fn field(&mut self, depth: usize, has_parent: &[bool]) -> Field {
        self.next_id += 1;
        let id = self.next_id;
        // A struct that some version lacks is carried whole, so it has to be the same in the others.
        let may_differ = !has_parent.contains(&false);
        let mut has_it = has_parent.to_vec();
        if may_differ && self.rng.u8(0..4) < if depth == 0 { 3 } else { 1 } {
            for _ in 0..self.rng.usize(1..self.versions) {
                has_it[self.rng.usize(0..self.versions)] = false;
            }
        }
        let mut names = Vec::new();
        for is_there in &has_it {
            let letter = if may_differ {
                pick(self.rng, &["a", "b", "c"])
            } else {
                "a"
            };
            names.push(is_there.then(|| format!("{letter}{id}")));
        }
        let shape = match (depth, self.rng.u8(0..3)) {
            (0, _) if has_it.contains(&false) => Shape::Text,
            (0, _) => Shape::Number((0..self.versions).map(|_| self.rng.bool()).collect()),
            (_, 0) => Shape::Struct(self.fields(depth - 1, &has_it)),
            (_, 1) => Shape::List(self.fields(depth - 1, &has_it)),
            (_, _) => Shape::Map(self.fields(depth - 1, &has_it)),
        };
        Field { id, names, shape }
    }
}

fn struct_source(name: &str, fields: &[Field], version: usize, is_item: bool) -> String {
    let mut source = format!(
        "#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]\npub struct {name} {{\n"
    );
    if is_item {
        source += "pub name: String,\n";
    }
    let mut inner = String::new();
    for field in fields {
        let Some(name) = &field.names[version] else {
            continue;
        };
        let child = format!("Part{}", field.id);
        let is_list = matches!(field.shape, Shape::List(_));
        let type_ = match &field.shape {
            Shape::Number(is_text) if !is_text[version] => "i64".into(),
            Shape::Text | Shape::Number(_) => "String".into(),
            Shape::Struct(_) => child.clone(),
            Shape::List(_) => format!("Vec<{child}>"),
            Shape::Map(_) => format!("std::collections::BTreeMap<String, {child}>"),
        };
        if is_list {
            source += r#"#[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]"#;
        }
        source += &format!(
            "#[serde(skip_serializing_if = \"Option::is_none\")]\npub {name}: Option<{type_}>,\n"
        );
        if !field.children().is_empty() {
            inner += &struct_source(&child, field.children(), version, is_list);
        }
    }
    source + "}\n" + &inner
}

fn declarations(owner: &str, fields: &[Field], version: usize, storage: usize) -> String {
    let mut calls = String::new();
    for field in fields {
        match (&field.names[version], &field.names[storage]) {
            (None, None) => {}
            (None, Some(stored)) => {
                calls += &format!(".carried_from_storage({owner:?}, {stored:?})")
            }
            (Some(here), None) => {
                calls += &format!(".carried_to_storage({owner:?}, {here:?})");
                calls += &format!(".renamed({owner:?}, {here:?}, \"shared{}\")", field.id);
            }
            (Some(here), Some(stored)) => {
                if here != stored {
                    calls += &format!(".renamed({owner:?}, {here:?}, {stored:?})");
                }
                if let Shape::Number(is_text) = &field.shape
                    && is_text[version] != is_text[storage]
                {
                    let [up, down] = [storage, version].map(|to| {
                        if is_text[to] {
                            "crate::to_text"
                        } else {
                            "crate::to_number"
                        }
                    });
                    calls += &format!(".try_converted({owner:?}, {here:?}, {up:?}, {down:?})");
                }
                calls += &declarations(
                    &format!("Part{}", field.id),
                    field.children(),
                    version,
                    storage,
                );
            }
        }
    }
    calls
}

fn members(fields: &[Field], [writer, reader]: [usize; 2], seed: u64) -> Map<String, Value> {
    let mut found = Map::new();
    for field in fields {
        let mut rng = Rng::with_seed(seed ^ (field.id as u64) << 32);
        let (Some(_), Some(name), 1..) = (&field.names[writer], &field.names[reader], rng.u8(0..6))
        else {
            continue;
        };
        let number = rng.u16(..);
        let mut child = || members(field.children(), [writer, reader], rng.u64(..));
        let value = match &field.shape {
            Shape::Number(is_text) if !is_text[reader] => json!(number),
            Shape::Text | Shape::Number(_) => json!(number.to_string()),
            Shape::Struct(_) => json!(child()),
            Shape::Map(_) => json!({ "x": child(), "y.z[\"0\"]": child() }),
            Shape::List(_) => {
                let mut items = json!([child(), child()]);
                (items[0]["name"], items[1]["name"]) = (json!("x"), json!("y].z"));
                items
            }
        };
        found.insert(name.clone(), value);
    }
    found
}
