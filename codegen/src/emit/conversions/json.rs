//! Converting JSON between two versions, whatever fields it lacks.
//!
//! During a server-side apply the server converts objects from which it has removed fields, to see what is left.
//! Those do not decode, and any field that a conversion made up for them would count as present.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Result, Value};

/// One of the two versions. In each pair, `Here` comes first.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Here,
    Storage,
}

impl Side {
    fn other(self) -> Self {
        if self == Self::Here {
            Self::Storage
        } else {
            Self::Here
        }
    }

    fn of<T>(self, pair: &[T; 2]) -> &T {
        &pair[usize::from(self == Self::Storage)]
    }
}

/// How a value differs between the versions.
#[allow(dead_code)]
pub enum Mapping {
    Same,
    /// A struct's fields or an enum's variants. Those that are not listed are the same.
    Members(Vec<Member>),
    /// The keys of a list's items, and the items.
    Items(&'static [&'static str], Box<Mapping>),
    /// A map's keys and values.
    Entries(Box<Mapping>, Box<Mapping>),
    /// By Rust code, with the function that takes each side's value.
    Typed([fn(&Value) -> Result<Value>; 2]),
}

type Maker = fn() -> Result<Value>;

pub struct Member {
    names: [Option<&'static str>; 2],
    mapping: Mapping,
    /// What each side has where a whole object of the other has nothing.
    fills: [Option<Maker>; 2],
    /// For a field that is carried, whether a value fits its type.
    fits: Option<fn(&Value) -> bool>,
}

#[allow(dead_code)]
impl Member {
    pub fn both(here: &'static str, stored: &'static str, mapping: Mapping) -> Self {
        Self {
            names: [Some(here), Some(stored)],
            mapping,
            fills: [None; 2],
            fits: None,
        }
    }

    pub fn only(side: Side, name: &'static str) -> Self {
        let names = [Side::Here, Side::Storage].map(|it| (it == side).then_some(name));
        Self {
            names,
            mapping: Mapping::Same,
            fills: [None; 2],
            fits: None,
        }
    }

    pub fn filled(mut self, side: Side, fill: Maker) -> Self {
        self.fills[usize::from(side == Side::Storage)] = Some(fill);
        self
    }

    pub fn carried<T: DeserializeOwned>(self) -> Self {
        Self {
            fits: Some(|value| T::deserialize(value).is_ok()),
            ..self
        }
    }
}

/// Converts an object, which is a `T` if it is whole, from one of the two API versions to the other.
pub fn convert<T: DeserializeOwned>(
    object: &Value,
    from: Side,
    api_versions: [&str; 2],
    mapping: &Mapping,
) -> Result<Value> {
    for part in [&object["metadata"], &object["metadata"]["annotations"]] {
        Option::<Map<_, _>>::deserialize(part)?;
    }
    let is_whole = match T::deserialize(object) {
        Ok(_) => true,
        Err(error) if is_wrong_type(&error) => return Err(error),
        Err(_) => false,
    };
    let [leaving_key, arriving_key] =
        [from, from.other()].map(|side| format!("{}-fields", side.of(&api_versions)));
    let arriving = object["metadata"]["annotations"][&arriving_key].as_str();
    let arriving: Option<Map<_, _>> = arriving.and_then(|text| serde_json::from_str(text).ok());
    let is_read = arriving.is_some();

    let mut walk = Walk {
        from,
        is_whole,
        arriving: arriving.unwrap_or_default(),
        leaving: Map::new(),
    };
    let mut converted = walk.value(object, mapping, "")?;
    converted["apiVersion"] = (*from.other().of(&api_versions)).into();
    if !walk.leaving.is_empty() {
        converted["metadata"]["annotations"][leaving_key] =
            Value::Object(walk.leaving).to_string().into();
    } else {
        remove_annotation(&mut converted, &leaving_key);
    }
    if is_read {
        remove_annotation(&mut converted, &arriving_key);
    }
    Ok(converted)
}

/// Removing fields leaves nulls and gaps, and never a value of another type. serde has no code for this.
fn is_wrong_type(error: &serde_json::Error) -> bool {
    error
        .to_string()
        .strip_prefix("invalid type: ")
        .is_some_and(|found| !found.starts_with("null"))
}

fn remove_annotation(object: &mut Value, key: &str) {
    let Some(Value::Object(metadata)) = object.get_mut("metadata") else {
        return;
    };
    let Some(Value::Object(annotations)) = metadata.get_mut("annotations") else {
        return;
    };
    if annotations.remove(key).is_some() && annotations.is_empty() {
        metadata.remove("annotations");
    }
}

/// Converts a typed object as JSON.
#[allow(dead_code)]
pub fn by_way_of<T: DeserializeOwned>(
    object: &impl Serialize,
    convert: fn(&Value) -> Result<Value>,
) -> Result<T> {
    serde_json::from_value(convert(&serde_json::to_value(object)?)?)
}

struct Walk {
    from: Side,
    is_whole: bool,
    /// The carried fields of the side that is converted to, by path.
    arriving: Map<String, Value>,
    /// Those of the side that is converted from.
    leaving: Map<String, Value>,
}

impl Walk {
    /// A path has the names of `Here`, which stay right when another version becomes the stored one.
    fn value(&mut self, value: &Value, mapping: &Mapping, path: &str) -> Result<Value> {
        match (mapping, value) {
            (Mapping::Typed(functions), _) => self.from.of(functions)(value),
            (Mapping::Members(members), Value::Object(object)) => {
                self.members(object, members, path)
            }
            (Mapping::Members(variants), Value::String(name)) => {
                let variant = variants
                    .iter()
                    .find(|variant| *self.from.of(&variant.names) == Some(name));
                Ok(variant
                    .and_then(|variant| *self.from.other().of(&variant.names))
                    .unwrap_or(name)
                    .into())
            }
            (Mapping::Items(keys, mapping), Value::Array(items)) => {
                let key =
                    |item: &Value| keys.iter().map(|key| item[key].clone()).collect::<Value>();
                let convert = |item: &Value| {
                    let converted = self.value(item, mapping, &format!("{path}{}", key(item)))?;
                    Ok(if converted.is_null() && item.is_object() {
                        Map::new().into()
                    } else {
                        converted
                    })
                };
                items.iter().map(convert).collect()
            }
            (Mapping::Entries(keys, values), Value::Object(entries)) => {
                let mut converted = Map::new();
                for (key, value) in entries {
                    let old_key = Value::from(key.as_str());
                    let new_key = self.value(&old_key, keys, path)?;
                    let path = format!("{path}[{}]", self.from.of(&[&old_key, &new_key]));
                    converted.insert(
                        new_key.as_str().unwrap_or(key).into(),
                        self.value(value, values, &path)?,
                    );
                }
                Ok(converted.into())
            }
            _ => Ok(value.clone()),
        }
    }

    fn members(
        &mut self,
        object: &Map<String, Value>,
        members: &[Member],
        path: &str,
    ) -> Result<Value> {
        let to = self.from.other();
        let is_listed = |name: &str| {
            members
                .iter()
                .any(|member| member.names.contains(&Some(name)))
        };
        let same = object.iter().filter(|(name, _)| !is_listed(name));
        let mut converted: Map<_, _> = same
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        for member in members {
            let path = format!(
                "{path}.{}",
                member.names.iter().flatten().next().unwrap_or(&"")
            );
            let source = self
                .from
                .of(&member.names)
                .and_then(|name| object.get(name));
            let Some(name) = to.of(&member.names) else {
                self.carry(member, source, path)?;
                continue;
            };
            let value = match source {
                Some(value) => Some(self.value(value, &member.mapping, &path)?)
                    .filter(|it| !it.is_null() || value.is_null()),
                // A flattened map can hold an entry with the name of a field that only the other side has.
                None if self.from.of(&member.names).is_none() && object.contains_key(*name) => {
                    object.get(*name).cloned()
                }
                None => self.restore(member, &path)?,
            };
            converted.extend(value.map(|value| (name.to_string(), value)));
        }
        Ok(converted.into())
    }

    /// What would be filled in anyway needs no annotation.
    fn carry(&mut self, member: &Member, value: Option<&Value>, path: String) -> Result<()> {
        let Some(value) = value.filter(|_| member.fits.is_some()) else {
            return Ok(());
        };
        if self
            .from
            .of(&member.fills)
            .map(|fill| fill())
            .transpose()?
            .unwrap_or_default()
            != *value
        {
            self.leaving.insert(path, value.clone());
        }
        Ok(())
    }

    fn restore(&mut self, member: &Member, path: &str) -> Result<Option<Value>> {
        let fits = |value: &Value| {
            member
                .fits
                .is_some_and(|fits| !self.is_whole || fits(value))
        };
        if let Some(carried) = self.arriving.remove(path).filter(fits) {
            return Ok(Some(carried));
        }
        let fill = self
            .from
            .other()
            .of(&member.fills)
            .filter(|_| self.is_whole);
        Ok(fill
            .map(|fill| fill())
            .transpose()?
            .filter(|value| !value.is_null()))
    }
}

/// Converts a value with a Rust function. `schema` says which of its fields are required.
///
/// Any that it lacks are made up in two ways, and the result is what the two conversions agree on. It is null
/// if there is nothing to convert.
#[allow(dead_code)]
pub fn typed<A: DeserializeOwned, B: Serialize>(
    value: &Value,
    schema: &str,
    convert: fn(A) -> B,
) -> Result<Value> {
    let run = |value: &Value| {
        let mut converted = serde_json::to_value(convert(A::deserialize(value)?))?;
        // Unless the value brought nulls of its own, each is a field that it lacked.
        if without_nulls(value) == *value {
            converted = without_nulls(&converted);
        }
        Ok(converted)
    };
    let schema = serde_json::from_str(schema)?;
    let [first, second] = [0, 1].map(|way| completed(value, &schema, way));
    if first != *value
        && let (Ok(first), Ok(second)) = (run(&first), run(&second))
    {
        return Ok(agreed(&first, &second).unwrap_or_default());
    }
    let is_empty = value.is_null() || value.as_object().is_some_and(Map::is_empty);
    run(value).or_else(|error| {
        if is_empty {
            Ok(Value::Null)
        } else {
            Err(error)
        }
    })
}

fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        Value::Object(members) => members
            .iter()
            .filter(|(_, member)| !member.is_null())
            .map(|(name, member)| (name, without_nulls(member)))
            .collect(),
        _ => value.clone(),
    }
}

/// Way 0 makes up the least of each type. Any other differs from that, and from field to field.
fn completed(value: &Value, schema: &Value, way: usize) -> Value {
    match value {
        Value::Array(items) => items
            .iter()
            .map(|item| completed(item, &schema["items"], way))
            .collect(),
        Value::Object(members) => {
            let schema_of = |name: &str| {
                schema["properties"]
                    .get(name)
                    .unwrap_or(&schema["additionalProperties"])
            };
            let member = |(name, member): (&String, _)| {
                (name.clone(), completed(member, schema_of(name), way))
            };
            let mut members: Map<_, _> = members.iter().map(member).collect();
            for (name, number) in schema["required"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
                .zip(1..)
            {
                if members.get(name).is_none_or(Value::is_null) {
                    members.insert(name.into(), made_up(schema_of(name), way * number));
                }
            }
            members.into()
        }
        _ => value.clone(),
    }
}

fn made_up(schema: &Value, way: usize) -> Value {
    let pick = |choices: &Value| choices.get(way.min(1)).or(choices.get(0)).cloned();
    if let Some(value) = pick(&schema["enum"]) {
        return value;
    }
    match schema["type"].as_str().unwrap_or_default() {
        "array" => vec![made_up(&schema["items"], way); way.min(1)].into(),
        "boolean" => (way > 0).into(),
        "integer" | "number" => {
            (schema["minimum"].as_f64().unwrap_or(1.0) as i64 + way as i64).into()
        }
        "object" => {
            let mut members = Map::new();
            if let Some(name) = pick(&schema["oneOf"])
                .as_ref()
                .and_then(|variant| variant["required"][0].as_str())
            {
                members.insert(name.into(), made_up(&schema["properties"][name], way));
            }
            if let Some(values) = schema.get("additionalProperties") {
                members.insert(way.to_string(), made_up(values, way));
            }
            completed(&members.into(), schema, way)
        }
        _ => Value::String(match schema["format"].as_str().unwrap_or_default() {
            "date" => format!("{}-01-01", 2000 + way),
            "date-time" => format!("{}-01-01T00:00:00Z", 2000 + way),
            "duration" => format!("{}s", 1 + way),
            "ip" | "ipv4" => format!("192.0.2.{}", way % 256),
            "ipv6" => format!("2001:db8::{way:x}"),
            "uri" => format!("https://{way}.example/"),
            "uuid" => format!("00000000-0000-4000-8000-{way:012}"),
            _ => (1000 + way).to_string(),
        }),
    }
}

fn agreed(first: &Value, second: &Value) -> Option<Value> {
    match (first, second) {
        _ if first == second => Some(first.clone()),
        (Value::Object(first), Value::Object(second)) => {
            let member = |(name, first): (&String, _)| {
                Some((name.clone(), agreed(first, second.get(name)?)?))
            };
            let members: Map<_, _> = first.iter().filter_map(member).collect();
            members
                .values()
                .any(|member| !member.is_null())
                .then(|| members.into())
        }
        (Value::Array(first), Value::Array(second)) if first.len() == second.len() => first
            .iter()
            .zip(second)
            .map(|(first, second)| agreed(first, second))
            .collect(),
        _ => None,
    }
}
