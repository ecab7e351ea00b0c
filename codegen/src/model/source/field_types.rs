//! From a type as it is written to one with absolute paths.

use std::collections::BTreeSet;

use provreq_schema::internal;
use quote::ToTokens;
use syn::{
    GenericArgument, Ident, Item, PathArguments, PathSegment, Type, parse_quote,
    visit_mut::{self, VisitMut},
};

use super::{
    modules::ModulePath,
    names::{Target, joined},
    reader::{Reader, Scope},
};
use crate::{
    Error,
    model::{Access, OtherType, Ty},
};

/// The types that need no import.
const PRELUDE: &str = "Box Option Result String Vec bool char f32 f64 i128 i16 i32 i64 i8 isize str u128 u16 u32 u64 u8 usize";
const COLLECTIONS: [&str; 5] = ["BTreeMap", "BTreeSet", "HashMap", "HashSet", "VecDeque"];

impl Reader {
    pub(super) fn ty(&mut self, type_: &Type, scope: &Scope) -> Result<Ty, Error> {
        let path = match type_ {
            Type::Paren(inner) => return self.ty(&inner.elem, scope),
            Type::Path(found) if found.qself.is_none() => &found.path,
            _ => return self.other(type_, scope),
        };
        if let Some(argument) = path.get_ident().and_then(|name| scope.parameters.get(name)) {
            return Ok(argument.clone());
        }
        let (Meaning::Known(target), Some(last)) =
            (self.target(path, scope.module)?, path.segments.last())
        else {
            return self.other(type_, scope);
        };
        let arguments = type_arguments(last).map(|argument| self.ty(argument, scope));
        let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
        let absolute = match &target {
            Target::Item(module, name) => match self.item_type(module, name, arguments)? {
                Some(ty) => return Ok(ty),
                None => return self.other(type_, scope),
            },
            other => other.absolute(),
        };
        let outer = parse_quote!(#(#absolute)::*);
        let boxed = |ty: &Ty| Box::new(ty.clone());
        let name = absolute.last().map(Ident::to_string).unwrap_or_default();
        match (name.as_str(), arguments.as_slice()) {
            ("Option", [value]) => Ok(Ty::Option(boxed(value))),
            ("Box", [value]) => Ok(Ty::Box(boxed(value))),
            ("Vec" | "VecDeque" | "BTreeSet" | "HashSet", [item]) => {
                Ok(Ty::List(outer, boxed(item)))
            }
            ("BTreeMap" | "HashMap" | "IndexMap", [key, value]) => {
                Ok(Ty::Map(outer, boxed(key), boxed(value)))
            }
            _ => self.other(type_, scope),
        }
    }

    /// A type that the generator only names.
    fn other(&self, type_: &Type, scope: &Scope) -> Result<Ty, Error> {
        let found = OtherType {
            type_: type_.clone(),
            access: Access::Public,
            made_by_macro: None,
            problem: None,
        };
        let mut absolute = MakeAbsolute {
            reader: self,
            scope,
            found,
            failure: None,
        };
        let mut type_ = type_.clone();
        absolute.visit_type_mut(&mut type_);
        match absolute.failure {
            Some(error) => Err(error),
            None => Ok(Ty::Other(
                OtherType {
                    type_,
                    ..absolute.found
                }
                .into(),
            )),
        }
    }

    fn target(&self, path: &syn::Path, module: &[Ident]) -> Result<Meaning, Error> {
        let names: Vec<_> = path
            .segments
            .iter()
            .map(|segment| segment.ident.clone())
            .collect();
        if path.leading_colon.is_some() {
            return Ok(Meaning::Known(Target::Unread(names)));
        }
        let target = self.names.resolve(module, &names)?;
        match (&target, names.as_slice()) {
            (Target::Unread(found), [name])
                if *found == names && !PRELUDE.split(' ').any(|it| name == it) =>
            {
                self.resolve_undeclared(name, module)
            }
            _ => Ok(Meaning::Known(target)),
        }
    }

    /// A name that the module neither defines nor imports by name comes from another crate's glob, or from a macro.
    fn resolve_undeclared(&self, name: &Ident, module: &[Ident]) -> Result<Meaning, Error> {
        let mut sources = Vec::new();
        self.possible_sources(name, module, &mut BTreeSet::new(), &mut sources)?;
        if let Some(source) = sources.iter().find(|source| is_known_type(source)) {
            return Ok(Meaning::Known(source.clone()));
        }
        Ok(match sources.as_slice() {
            [] => Meaning::Known(Target::Item(module.into(), name.clone())),
            [source] => Meaning::Known(source.clone()),
            _ => Meaning::Ambiguous(format!(
                "the generator cannot tell where `{name}` is from: import it by name"
            )),
        })
    }

    fn possible_sources(
        &self,
        name: &Ident,
        module: &[Ident],
        visited: &mut BTreeSet<ModulePath>,
        sources: &mut Vec<Target>,
    ) -> Result<(), Error> {
        if !visited.insert(module.into()) {
            return Ok(());
        }
        if let Some(source) = self.names.modules.get(module)?
            && source
                .items
                .iter()
                .any(|item| is_macro_call_with(item, name))
        {
            sources.push(Target::Item(module.into(), name.clone()));
        }
        for (glob, _) in self.names.globs(module)? {
            match glob {
                Target::Module(other) => self.possible_sources(name, &other, visited, sources)?,
                Target::Unread(path) if !sources.contains(&Target::Unread(joined(&path, name))) => {
                    sources.push(Target::Unread(joined(&path, name)));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Whether this is a type of k8s-openapi or a standard collection that is known to exist.
fn is_known_type(target: &Target) -> bool {
    let segments: Vec<_> = target.absolute().iter().map(Ident::to_string).collect();
    let path = segments.join(".");
    match path.strip_prefix("std.collections.") {
        Some(name) => COLLECTIONS.contains(&name),
        None => path.starts_with("k8s_openapi.") && internal::outline(&path).is_some(),
    }
}

/// Whether the item calls a macro whose input has this name, and so may define it.
fn is_macro_call_with(item: &Item, name: &Ident) -> bool {
    let Item::Macro(found) = item else {
        return false;
    };
    let text = found.mac.tokens.to_string();
    let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    // An item with a name is a `macro_rules!` definition.
    found.ident.is_none() && words.any(|word| name == word)
}

enum Meaning {
    Known(Target),
    /// With what to write.
    Ambiguous(String),
}

/// Makes each path in a type absolute.
struct MakeAbsolute<'a> {
    reader: &'a Reader,
    scope: &'a Scope<'a>,
    found: OtherType,
    failure: Option<Error>,
}

impl MakeAbsolute<'_> {
    fn replace(&mut self, path: &mut syn::Path) -> Result<(), Error> {
        if path
            .segments
            .first()
            .is_some_and(|first| self.scope.parameters.contains_key(&first.ident))
        {
            self.found.problem =
                Some("the generator cannot follow an associated type: name the type itself".into());
            return Ok(());
        }
        let target = match self.reader.target(path, self.scope.module)? {
            Meaning::Known(target) => target,
            Meaning::Ambiguous(problem) => {
                self.found.problem = Some(problem);
                return Ok(());
            }
        };
        let near = [self.reader.registered.as_slice(), self.scope.module];
        let (names, access) = self.reader.names.best_path(&target, &near)?;
        self.found.access = self.found.access.min(access);
        if let Target::Item(_, name) = &target
            && self.found.type_.to_token_stream().to_string() == path.to_token_stream().to_string()
        {
            self.found.made_by_macro = Some(name.clone());
        }
        let arguments = path
            .segments
            .last()
            .map(|last| last.arguments.clone())
            .unwrap_or_default();
        path.leading_colon = None;
        path.segments = names.into_iter().map(PathSegment::from).collect();
        if let Some(last) = path.segments.last_mut() {
            last.arguments = arguments;
        }
        Ok(())
    }
}

impl VisitMut for MakeAbsolute<'_> {
    fn visit_type_mut(&mut self, type_: &mut Type) {
        let argument = match type_ {
            Type::Path(found) => found
                .path
                .get_ident()
                .and_then(|name| self.scope.parameters.get(name)),
            _ => None,
        };
        match argument {
            Some(argument) => *type_ = Type::Verbatim(argument.spelling()),
            None => visit_mut::visit_type_mut(self, type_),
        }
    }

    fn visit_path_mut(&mut self, path: &mut syn::Path) {
        visit_mut::visit_path_mut(self, path);
        if let Err(error) = self.replace(path) {
            self.failure = Some(error);
        }
    }
}

fn type_arguments(segment: &PathSegment) -> impl Iterator<Item = &Type> {
    let arguments = match &segment.arguments {
        PathArguments::AngleBracketed(arguments) => Some(&arguments.args),
        _ => None,
    };
    arguments
        .into_iter()
        .flatten()
        .filter_map(|argument| match argument {
            GenericArgument::Type(type_) => Some(type_),
            _ => None,
        })
}
