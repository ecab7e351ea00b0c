//! Converting one value, field by field.

use serde_json::{Map, Result, Value};

use super::mapping::{Mapping, Member, Side};

/// Where a value is, in each side's names.
pub type Paths = [String; 2];

pub struct Walk {
    pub from: Side,
    pub is_whole: bool,
    /// The carried fields of the side that is converted to, by path.
    pub arriving: Map<String, Value>,
    /// Those of the side that is converted from.
    pub leaving: Map<String, Value>,
}

impl Walk {
    pub fn new(from: Side, is_whole: bool) -> Self {
        Self {
            from,
            is_whole,
            arriving: Map::new(),
            leaving: Map::new(),
        }
    }

    pub fn value(&mut self, value: &Value, mapping: &Mapping, paths: &Paths) -> Result<Value> {
        match (mapping, value) {
            (Mapping::Typed(functions), _) => self.from.of(functions)(value)
                .map_err(|error| failure(format!("{}: {error}", self.from.of(paths)))),
            (Mapping::Members(members), Value::Object(object)) => {
                self.members(object, members, paths)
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
                    let paths = paths.each_ref().map(|path| format!("{path}{}", key(item)));
                    let converted = self.value(item, mapping, &paths)?;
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
                    let new_key = self.value(&old_key, keys, paths)?;
                    let paths = [Side::Here, Side::Storage].map(|side| {
                        let key = if side == self.from {
                            &old_key
                        } else {
                            &new_key
                        };
                        format!("{}[{key}]", side.of(paths))
                    });
                    converted.insert(
                        new_key.as_str().unwrap_or(key).into(),
                        self.value(value, values, &paths)?,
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
        paths: &Paths,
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
            let paths = [Side::Here, Side::Storage]
                .map(|side| format!("{}.{}", side.of(paths), member.name(side)));
            let source = self
                .from
                .of(&member.names)
                .and_then(|name| object.get(name));
            let Some(name) = to.of(&member.names) else {
                self.carry(member, source, self.from.of(&paths).as_str())?;
                continue;
            };
            let value = match source {
                Some(value) => Some(self.value(value, &member.mapping, &paths)?)
                    .filter(|it| !it.is_null() || value.is_null()),
                // A flattened map can hold an entry with the name of a field that only the other side has.
                None if self.from.of(&member.names).is_none() && object.contains_key(*name) => {
                    object.get(*name).cloned()
                }
                None => self.restore(member, to.of(&paths).as_str())?,
            };
            converted.extend(value.map(|value| (name.to_string(), value)));
        }
        Ok(converted.into())
    }

    /// What would be filled in anyway needs no annotation.
    fn carry(&mut self, member: &Member, value: Option<&Value>, path: &str) -> Result<()> {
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
            self.leaving.insert(path.into(), value.clone());
        }
        Ok(())
    }

    fn restore(&self, member: &Member, path: &str) -> Result<Option<Value>> {
        if let Some(carried) = self
            .arriving
            .get(path)
            .filter(|value| member.carries(value, self.is_whole))
        {
            return Ok(Some(carried.clone()));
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

pub fn failure(error: impl std::fmt::Display) -> serde_json::Error {
    serde::de::Error::custom(error)
}
