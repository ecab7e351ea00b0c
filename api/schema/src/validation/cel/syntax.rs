//! The parts of a parsed CEL expression, and how it spells property names.

use cel::{
    IdedExpr,
    common::ast::{EntryExpr, Expr},
};

/// The expressions directly within one.
pub(in crate::validation) fn parts_of(expression: &mut Expr) -> Vec<&mut IdedExpr> {
    let entries = match expression {
        Expr::Select(select) => return vec![&mut select.operand],
        Expr::Call(call) => {
            return call
                .target
                .as_deref_mut()
                .into_iter()
                .chain(&mut call.args)
                .collect();
        }
        Expr::List(list) => return list.elements.iter_mut().collect(),
        Expr::Comprehension(each) => {
            return vec![
                &mut each.iter_range,
                &mut each.accu_init,
                &mut each.loop_cond,
                &mut each.loop_step,
                &mut each.result,
            ];
        }
        Expr::Map(map) => &mut map.entries,
        _ => return Vec::new(),
    };
    let mut parts = Vec::new();
    for entry in entries {
        if let EntryExpr::MapEntry(entry) = &mut entry.expr {
            parts.extend([&mut entry.key, &mut entry.value]);
        }
    }
    parts
}

/// A property's name as a rule has to spell it.
pub(in crate::validation) fn escape(name: &str) -> String {
    name.replace("__", "__underscores__")
        .replace('.', "__dot__")
        .replace('-', "__dash__")
        .replace('/', "__slash__")
}
