//! How deep a rule may be, and the stack that such a rule needs. Parsing, evaluating and each walk recurse.

use cel::{IdedExpr, parser::Parser};

use super::syntax::parts_of;

/// The limits of the server's parser.
const MAX_DEPTH: u16 = 250;
const MAX_CHARS: usize = 100_000;

/// Twice what the deepest rules take in a debug build. Only the part that is used gets memory.
const PARSER_STACK_BYTES: usize = 256 << 20;
const STACK_BYTES_PER_LEVEL: usize = 128 << 10;

/// Parses a rule, and gives it to `work`, which may walk it. The error says what is wrong with the text.
pub(in crate::validation) fn with_parsed<T>(
    parser: Parser,
    text: &str,
    work: impl FnOnce(IdedExpr) -> T,
) -> Result<T, String> {
    if text.chars().count() > MAX_CHARS {
        return Err(format!("has more than {MAX_CHARS} characters"));
    }
    stacker::grow(PARSER_STACK_BYTES, || {
        let errors = match parser.max_recursion_depth(MAX_DEPTH).parse(text) {
            Ok(expression) => return Ok(work(expression)),
            Err(failure) => failure.errors,
        };
        if errors
            .iter()
            .any(|error| error.msg.contains("Recursion limit"))
        {
            return Err(format!("is nested more than {MAX_DEPTH} levels deep"));
        }
        let column = errors.first().map_or(1, |error| error.pos.1);
        Err(format!("has a syntax error at column {column}"))
    })
}

/// An expression, and the stack that evaluating it needs.
pub(super) struct Program {
    pub expression: IdedExpr,
    stack: usize,
}

impl Program {
    pub fn new(mut expression: IdedExpr) -> Self {
        Self {
            stack: depth(&mut expression) * STACK_BYTES_PER_LEVEL,
            expression,
        }
    }

    pub fn run<T>(&self, evaluate: impl FnOnce(&IdedExpr) -> T) -> T {
        stacker::maybe_grow(self.stack, self.stack, || evaluate(&self.expression))
    }
}

/// Dropping recurses too.
impl Drop for Program {
    fn drop(&mut self) {
        stacker::maybe_grow(self.stack, self.stack, || {
            drop(std::mem::take(&mut self.expression))
        });
    }
}

fn depth(expression: &mut IdedExpr) -> usize {
    1 + parts_of(&mut expression.expr)
        .into_iter()
        .map(depth)
        .max()
        .unwrap_or(0)
}
