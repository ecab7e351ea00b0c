//! Figures against their targets.

use std::process::ExitCode;

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

#[derive(Default)]
pub struct Report {
    rows: String,
    has_miss: bool,
}

impl Report {
    pub fn add(&mut self, what: &str, measured: f64, target: Target) {
        let (is_met, target) = match target {
            Target::AtMost(limit) => (measured <= limit, format!("at most {limit}")),
            Target::AtLeast(limit) => (measured >= limit, format!("at least {limit}")),
        };
        let decimals = if measured < 100.0 { 2 } else { 0 };
        self.rows += &format!(
            "| {what} | {measured:.decimals$} | {target} | {} |\n",
            if is_met { "met" } else { "MISSED" }
        );
        self.has_miss |= !is_met;
    }

    pub fn finish(self) -> ExitCode {
        println!("\n| Measure | Result | Target | |\n|---|---|---|---|\n{}", self.rows);
        if self.has_miss { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    }
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}
