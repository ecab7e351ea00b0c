//! The Rust types of one version.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Ident, Member};

use super::own_impl::Instance;

pub(crate) struct Types {
    /// The path of the version's module within its crate.
    pub module: syn::Path,
    pub root: TypeId,
    /// All that the root reaches in its crate. A generic type is here once for each set of arguments.
    pub defs: BTreeMap<TypeId, TypeDef>,
}

/// A type as generated code names it, with its arguments. In the types' own crate that starts with `crate`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TypeId(pub String);

impl Types {
    pub fn root(&self) -> &TypeDef {
        &self.defs[&self.root]
    }

    /// The type as a person would write it, for messages.
    pub fn describe(&self, ty: &Ty) -> String {
        let tokens = ty.tokens(&mut |leaf| match leaf {
            Ty::Local(id) => self.defs[id].name.to_token_stream(),
            other => other.spelling(),
        });
        tokens.to_string().replace(' ', "")
    }

    /// Text that is equal for equal types, by whatever paths two versions reach them.
    pub fn identity(&self, ty: &Ty) -> String {
        identity(&self.defs, ty)
    }

    pub fn instance(&self, id: &TypeId) -> Instance {
        self.defs[id].instance(&self.defs)
    }

    /// Why generated code that needs this access cannot name the type, and how to fix that.
    pub fn obstacle_to_naming(&self, ty: &Ty, needed: Access) -> Option<String> {
        let (access, parts) = match ty {
            Ty::Local(id) => (
                self.defs[id].access,
                self.defs[id].arguments.iter().collect(),
            ),
            Ty::Other(other) if other.problem.is_some() => return other.problem.clone(),
            Ty::Other(other) => (other.access, Vec::new()),
            Ty::Option(inner) | Ty::Box(inner) | Ty::List(_, inner) => {
                (Access::Public, vec![&**inner])
            }
            Ty::Map(_, key, value) => (Access::Public, vec![&**key, &**value]),
        };
        if access < needed {
            let path = ty.spelling().to_string().replace(' ', "");
            return Some(format!(
                "generated code cannot name `{path}`: make it `pub`, and export it from a public module with `pub use`"
            ));
        }
        parts
            .into_iter()
            .find_map(|part| self.obstacle_to_naming(part, needed))
    }
}

fn identity(defs: &BTreeMap<TypeId, TypeDef>, ty: &Ty) -> String {
    let tokens = ty.tokens(&mut |leaf| match leaf {
        Ty::Local(id)
            if let Some(TypeDef {
                home,
                name,
                arguments,
                ..
            }) = defs.get(id) =>
        {
            let arguments = arguments.iter().map(|argument| identity(defs, argument));
            quote!(#(#home)::* #name #(#arguments)*)
        }
        other => other.spelling(),
    });
    tokens.to_string().replace(' ', "")
}

/// Which generated code can name something.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Private,
    Crate,
    Public,
}

pub(crate) struct TypeDef {
    pub name: Ident,
    /// The module that defines it.
    pub home: Vec<Ident>,
    /// Its most public path, without arguments.
    pub path: syn::Path,
    pub arguments: Vec<Ty>,
    pub access: Access,
    /// Whether it belongs to the version, and is not shared from another module.
    pub is_own: bool,
    pub shape: Shape,
    pub encoding: Encoding,
    /// The serde attributes that decide the names of its fields on the wire.
    pub naming: Vec<syn::Meta>,
    pub is_partial_eq: bool,
    pub has_default: bool,
    pub has_drop: bool,
    pub has_derived_schema: bool,
}

impl TypeDef {
    pub fn instance(&self, defs: &BTreeMap<TypeId, TypeDef>) -> Instance {
        let arguments = self
            .arguments
            .iter()
            .map(|argument| identity(defs, argument))
            .collect();
        Instance {
            home: self.home.clone(),
            name: self.name.clone(),
            arguments,
        }
    }

    /// Whether it is written as an object with one property per field.
    pub fn is_plain_object(&self) -> bool {
        self.encoding == Encoding::Plain
            && matches!(&self.shape, Shape::Struct(it) if it.style == Style::Named)
    }
}

/// How serde writes a type.
#[derive(Clone, PartialEq)]
pub(crate) enum Encoding {
    /// With no attribute that changes its form.
    Plain,
    /// As its one field.
    Transparent,
    Untagged,
    /// With the name of the variant in one property, and its fields beside that or in `content`.
    Tagged {
        tag: String,
        content: Option<String>,
    },
    /// By code that the generator cannot read.
    Custom,
}

pub(crate) enum Shape {
    Struct(Fields),
    Enum(Vec<Variant>),
}

pub(crate) struct Variant {
    pub name: Ident,
    /// `None` for one that is written without its name.
    pub wire_name: Option<String>,
    pub fields: Fields,
    pub is_in_schema: bool,
}

pub(crate) struct Fields {
    pub style: Style,
    pub list: Vec<Field>,
}

impl Fields {
    /// The one field of `Name(field)`.
    pub fn newtype(&self) -> Option<&Field> {
        match self.list.as_slice() {
            [only] if self.style == Style::Tuple => Some(only),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    Named,
    Tuple,
    Unit,
}

pub(crate) struct Field {
    pub member: Member,
    pub ty: Ty,
    pub access: Access,
    /// Whether a `#[cfg]` decides if it exists.
    pub is_conditional: bool,
    /// The serde attributes that decide its name and place on the wire.
    pub naming: Vec<syn::Meta>,
    pub wire: Wire,
    /// The name that it has in the schema even if serde never writes it.
    pub read_name: String,
    pub omission: Omission,
    pub absent: Absent,
    /// The function or module that writes it in place of its type: its source, or else its absolute path.
    pub serializer: Option<String>,
    pub schema: FieldSchema,
}

/// Where serde writes a field.
#[derive(Clone, PartialEq)]
pub(crate) enum Wire {
    Named(String),
    Flattened,
    Positional,
    Skipped,
}

/// What serde makes of a field that is absent.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Absent {
    /// An error, unless the field is an `Option`.
    NoDefault,
    DefaultOfItsType,
    /// What a function gives, or the default of the whole struct.
    OwnDefault,
}

/// When serde leaves a field out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Omission {
    Never,
    WhenNone,
    Sometimes,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FieldSchema {
    OfItsType,
    /// That of its type, less the null of an `Option`.
    Required,
    Custom,
}

impl Field {
    pub fn name(&self) -> String {
        self.member
            .to_token_stream()
            .to_string()
            .trim_start_matches("r#")
            .into()
    }

    /// Whether it is one of those that every root has.
    pub fn is_standard(&self) -> bool {
        matches!(
            self.name().as_str(),
            "metadata" | "api_version" | "kind" | "types"
        )
    }
}

/// A field's type. Paths are absolute, and those into the types' own crate start with `crate`.
#[derive(Clone, PartialEq)]
pub(crate) enum Ty {
    /// A struct or an enum whose source was read.
    Local(TypeId),
    Option(Box<Ty>),
    Box(Box<Ty>),
    /// A `Vec` or a set.
    List(syn::Path, Box<Ty>),
    Map(syn::Path, Box<Ty>, Box<Ty>),
    Other(Box<OtherType>),
}

#[derive(Clone, PartialEq)]
pub(crate) struct OtherType {
    pub type_: syn::Type,
    pub access: Access,
    /// Its name, if it is in the types' crate and has no definition there that can be read.
    pub made_by_macro: Option<Ident>,
    /// Why its path is not known.
    pub problem: Option<String>,
}

impl Ty {
    pub fn other(type_: syn::Type) -> Self {
        Self::Other(
            OtherType {
                type_,
                access: Access::Public,
                made_by_macro: None,
                problem: None,
            }
            .into(),
        )
    }

    /// Spells the type out, with `leaf` spelling each `Local` and `Other` in it.
    pub fn tokens(&self, leaf: &mut dyn FnMut(&Ty) -> TokenStream) -> TokenStream {
        let (outer, arguments) = match self {
            Self::Local(_) | Self::Other(_) => return leaf(self),
            Self::Option(inner) => (quote!(Option), vec![inner]),
            Self::Box(inner) => (quote!(Box), vec![inner]),
            Self::List(path, item) => (quote!(#path), vec![item]),
            Self::Map(path, key, value) => (quote!(#path), vec![key, value]),
        };
        let arguments = arguments.into_iter().map(|argument| argument.tokens(leaf));
        quote!(#outer<#(#arguments),*>)
    }

    /// The type with full paths.
    pub fn spelling(&self) -> TokenStream {
        self.tokens(&mut |leaf| match leaf {
            Self::Local(TypeId(id)) => id.parse().unwrap_or_default(),
            Self::Other(other) => other.type_.to_token_stream(),
            _ => TokenStream::new(),
        })
    }

    /// For one of k8s-openapi's types, a name that ends as in `core.v1.Pod`.
    pub fn builtin_name(&self) -> Option<String> {
        let Self::Other(other) = self else {
            return None;
        };
        let syn::Type::Path(found) = &other.type_ else {
            return None;
        };
        let names: Vec<_> = found
            .path
            .segments
            .iter()
            .map(|segment| segment.ident.to_string())
            .collect();
        match names.as_slice() {
            [first, .., last] if first == "kube" && last == "ObjectMeta" => {
                Some("meta.v1.ObjectMeta".into())
            }
            _ => names
                .iter()
                .any(|name| name == "k8s_openapi")
                .then(|| names.join(".")),
        }
    }

    pub fn is_condition(&self) -> bool {
        self.builtin_name()
            .is_some_and(|name| name.ends_with("meta.v1.Condition"))
    }

    pub fn is_set(&self) -> bool {
        let Self::List(path, _) = self else {
            return false;
        };
        path.segments
            .last()
            .is_some_and(|last| last.ident.to_string().ends_with("Set"))
    }
}
