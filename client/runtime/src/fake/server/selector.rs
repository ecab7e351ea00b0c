//! Which objects a list or a watch is about.

use provreq_schema::internal::selector::{Labels, LabelsError, parse_equality, terms};
use serde_json::Value;

use super::{
    builtin::Selectable,
    context::Context,
    status::{self, ApiError},
};

pub(super) struct Selection {
    /// The start of every selected key.
    pub prefix: String,
    labels: Labels,
    fields: Vec<Field>,
}

struct Field {
    pointer: String,
    when_absent: String,
    value: String,
    is_negated: bool,
}

impl Selection {
    pub fn of(context: &Context) -> Result<Self, ApiError> {
        let labels =
            Labels::parse(context.request.param("labelSelector")).map_err(|error| match error {
                LabelsError::Comparison => status::unsupported("< and > in label selectors"),
                LabelsError::Invalid(..) => status::failure(400, error.to_string()),
            })?;
        let fields = terms(context.request.param("fieldSelector"))
            .into_iter()
            .filter(|term| !term.is_empty());
        let fields = fields
            .map(|term| field(term, context))
            .collect::<Result<_, _>>()?;
        let prefix = context
            .request
            .call
            .namespace
            .as_ref()
            .map(|name| format!("{name}/"))
            .unwrap_or_default();
        Ok(Self {
            prefix,
            labels,
            fields,
        })
    }

    pub fn is_filtered(&self) -> bool {
        !self.labels.is_empty() || !self.fields.is_empty()
    }

    pub fn matches(&self, object: &Value) -> bool {
        self.labels.matches(object) && self.fields.iter().all(|field| field.matches(object))
    }
}

impl Field {
    fn matches(&self, object: &Value) -> bool {
        let is_equal = match object.pointer(&self.pointer) {
            None => self.when_absent == self.value,
            Some(Value::String(text)) => *text == self.value,
            Some(other) => other.to_string().as_str() == self.value,
        };
        is_equal != self.is_negated
    }
}

fn field(term: &str, context: &Context) -> Result<Field, ApiError> {
    let (name, value, is_negated) = parse_equality(term)
        .ok_or_else(|| status::failure(400, format!("invalid field selector {term:?}")))?;
    let kind = &context.kind;
    let is_standard =
        name == "metadata.name" || (name == "metadata.namespace" && kind.spec.is_namespaced);
    let selectable = &kind.version().selectable;
    let field = if is_standard {
        &Selectable::parse(name)
    } else if let Some(field) = selectable.iter().find(|field| field.name == name) {
        field
    } else {
        return Err(status::failure(
            400,
            format!("field label not supported: {name}"),
        ));
    };
    let value = unescaped(value)
        .ok_or_else(|| status::failure(400, format!("invalid field selector {term:?}")))?;
    Ok(Field {
        pointer: field.pointer.clone(),
        when_absent: field.when_absent.clone(),
        value,
        is_negated,
    })
}

/// A backslash has to stand before each `\`, `,` and `=`, and before nothing else.
fn unescaped(value: &str) -> Option<String> {
    let mut chars = value.chars();
    let mut plain = String::new();
    while let Some(c) = chars.next() {
        plain.push(match c {
            '\\' => chars.next().filter(|escaped| "\\,=".contains(*escaped))?,
            ',' | '=' => return None,
            _ => c,
        });
    }
    Some(plain)
}
