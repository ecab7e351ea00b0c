//! The compatibility gate: the samples of the last release's docs, built against today's libraries.
//!
//! A sample has to work as it is, or once the `diff` blocks of the changelog are applied to it.

mod changelog;
mod compiler;
mod samples;

use std::fs;

use anyhow::{Result, ensure};
use changelog::UpgradeSteps;
use compiler::{Compiler, Verdict};

use crate::{release, root};

pub fn run() -> Result<bool> {
    let samples = samples::find(&release::unpack()?)?;
    ensure!(!samples.is_empty(), "{} has no samples", release::COMMIT);
    let steps = UpgradeSteps::parse(&fs::read_to_string(root().join("CHANGELOG.md"))?);
    let compiler = Compiler::new()?;

    let mut broken = 0;
    for sample in &samples {
        let place = &sample.place;
        let Verdict::Fails(mut errors) = compiler.try_sample(sample, &sample.text)? else {
            println!("{place}: works");
            continue;
        };
        let upgraded = steps.apply_to(&sample.text);
        if upgraded != sample.text {
            match compiler.try_sample(sample, &upgraded)? {
                Verdict::Works => {
                    println!("{place}: works after the changelog's steps");
                    continue;
                }
                Verdict::Fails(remaining) => errors = remaining,
            }
        }
        println!("{place}: BROKEN, and no `diff` block in CHANGELOG.md fixes it\n{errors}");
        broken += 1;
    }
    println!(
        "{broken} of the {} samples of {} are broken.",
        samples.len(),
        release::COMMIT
    );
    Ok(broken == 0)
}
