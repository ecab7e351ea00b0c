//! Figures against their goals and limits.

use std::process::ExitCode;

/// The goal is what we want. The limit is today's figure with room for its noise, and passing it fails the run.
#[derive(Clone, Copy)]
pub enum Target {
    AtMost { goal: f64, limit: f64 },
    AtLeast { goal: f64, limit: f64 },
}

#[derive(Default)]
pub struct Report {
    rows: String,
    has_regressed: bool,
}

impl Report {
    pub fn add(&mut self, what: &str, measured: f64, target: Target) {
        let (words, goal, limit, [is_met, is_within]) = match target {
            Target::AtMost { goal, limit } => (
                "at most",
                goal,
                limit,
                [goal, limit].map(|it| measured <= it),
            ),
            Target::AtLeast { goal, limit } => (
                "at least",
                goal,
                limit,
                [goal, limit].map(|it| measured >= it),
            ),
        };
        let decimals = if measured < 100.0 { 2 } else { 0 };
        let verdict = if is_met { "met" } else { "missed" };
        let alarm = if is_within { "" } else { ", PAST THE LIMIT" };
        self.rows += &format!(
            "| {what} | {measured:.decimals$} | {limit} | {words} {goal} | {verdict}{alarm} |\n"
        );
        self.has_regressed |= !is_within;
    }

    pub fn finish(self) -> ExitCode {
        println!(
            "\n| Measure | Result | Limit | Goal | |\n|---|---|---|---|---|\n{}",
            self.rows
        );
        if self.has_regressed {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        }
    }
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_figure_past_its_limit_fails_the_run() {
        let (small, large) = (
            Target::AtMost {
                goal: 1.0,
                limit: 2.0,
            },
            Target::AtLeast {
                goal: 1.0,
                limit: 2.0,
            },
        );
        for (measured, target, verdict, fails) in [
            (1.0, small, "| met |", false),
            (1.5, small, "| missed |", false),
            (2.5, small, "| missed, PAST", true),
            (f64::NAN, small, "| missed, PAST", true),
            (1.5, large, "| met, PAST", true),
        ] {
            let mut report = Report::default();
            report.add("it", measured, target);
            assert!(
                report.rows.contains(verdict) && report.has_regressed == fails,
                "{}",
                report.rows
            );
        }
    }
}
