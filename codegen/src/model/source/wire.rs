//! The names that serde gives to fields and variants.

use syn::{Ident, Meta, ext::IdentExt};

use super::attributes::text_of;

/// `rule` is the `rename_all` that applies.
pub(super) fn field_name(name: &Ident, serde: &[Meta], rule: Option<&str>) -> String {
    let name = name.unraw().to_string();
    let pascal = || {
        name.split('_')
            .map(|word| with_first(word, str::to_ascii_uppercase))
            .collect::<String>()
    };
    text_of(serde, "rename").unwrap_or_else(|| match rule {
        Some("UPPERCASE" | "SCREAMING_SNAKE_CASE") => name.to_ascii_uppercase(),
        Some("PascalCase") => pascal(),
        Some("camelCase") => with_first(&pascal(), str::to_ascii_lowercase),
        Some("kebab-case") => name.replace('_', "-"),
        Some("SCREAMING-KEBAB-CASE") => name.to_ascii_uppercase().replace('_', "-"),
        _ => name.clone(),
    })
}

/// serde breaks words at every capital, so `HTTPGet` is `h_t_t_p_get`, where heck would keep `http` whole.
pub(super) fn variant_name(name: &Ident, serde: &[Meta], rule: Option<&str>) -> String {
    let name = name.unraw().to_string();
    let snake = || {
        let mut joined = String::new();
        for (index, letter) in name.char_indices() {
            if index > 0 && letter.is_uppercase() {
                joined.push('_');
            }
            joined.push(letter.to_ascii_lowercase());
        }
        joined
    };
    text_of(serde, "rename").unwrap_or_else(|| match rule {
        Some("lowercase") => name.to_ascii_lowercase(),
        Some("UPPERCASE") => name.to_ascii_uppercase(),
        Some("camelCase") => with_first(&name, str::to_ascii_lowercase),
        Some("snake_case") => snake(),
        Some("SCREAMING_SNAKE_CASE") => snake().to_ascii_uppercase(),
        Some("kebab-case") => snake().replace('_', "-"),
        Some("SCREAMING-KEBAB-CASE") => snake().to_ascii_uppercase().replace('_', "-"),
        _ => name.clone(),
    })
}

fn with_first(word: &str, change: fn(&str) -> String) -> String {
    let (first, rest) = word.split_at(word.ceil_char_boundary(1));
    change(first) + rest
}
