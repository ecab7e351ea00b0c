//! The command line of a user's generator.

use std::{env, path::Path, process::ExitCode};

use provreq_schema::internal::text::{Plain, with_causes};

use crate::{Error, Generator, Mode, crd};

/// The whole `main` of a program that runs these generators, of which each crate of types has one.
///
/// | Arguments | Does | Exits 1 if |
/// |---|---|---|
/// | None | Writes what is out of date | Something cannot be generated, or a CRD would break the one on disk |
/// | `--accept-breaking` | The same, with breaking changes | Something cannot be generated |
/// | `--check` | Lists what is out of date | There is any |
/// | `diff OLD` | Lists the changes from the CRDs in a file or folder to those that it would write | One is breaking |
///
/// Other arguments give 2.
pub fn command_line(generators: impl IntoIterator<Item = Generator>) -> ExitCode {
    let generators: Vec<_> = generators.into_iter().collect();
    let result = match &env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [] => generate(&generators, Mode::Write),
        [flag] if flag == "--check" => generate(&generators, Mode::Check),
        [flag] if flag == "--accept-breaking" => generate(&generators, Mode::AcceptBreaking),
        [command, old] if command == "diff" => compare(&generators, Path::new(old)),
        _ => {
            eprintln!(
                "Give no arguments to generate, `--accept-breaking` to do so with breaking changes, `--check` to list what is out of date, or `diff OLD` to compare CRDs."
            );
            return ExitCode::from(2);
        }
    };
    let is_success = result.unwrap_or_else(|error| {
        eprintln!("error: {}", plain_lines(&with_causes(&error)).trim_end());
        false
    });
    if is_success {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

fn generate(generators: &[Generator], mode: Mode) -> Result<bool, Error> {
    let mut is_up_to_date = true;
    for generator in generators {
        let report = generator.run(mode)?;
        print!("{}", plain_lines(&report.to_string()));
        is_up_to_date &= report.is_up_to_date();
    }
    Ok(is_up_to_date)
}

fn compare(generators: &[Generator], old: &Path) -> Result<bool, Error> {
    let mut new = Vec::new();
    for generator in generators {
        new.extend(generator.crds()?);
    }
    let changes = crd::diff(&crd::read(old)?, &new);
    for change in &changes {
        println!("{}", Plain(change));
    }
    let breaking = changes.iter().filter(|change| change.is_breaking).count();
    println!("{} change(s), of which {breaking} breaking", changes.len());
    Ok(breaking == 0)
}

fn plain_lines(text: &str) -> String {
    text.lines()
        .map(|line| format!("{}\n", Plain(line)))
        .collect()
}
