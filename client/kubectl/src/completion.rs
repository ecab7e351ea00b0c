//! Shell completions.

use anyhow::Result;
use clap::{Arg, Command};
use clap_complete::Shell;

use crate::output;

/// kubectl completes a plugin's arguments by running a program of this name.
pub const COMPLETER: &str = "kubectl_complete-provreq";

/// The last line of an answer is one of Cobra's directives, which say whether the shell should offer files.
const OFFER_FILES: &str = ":0";
const NO_FILES: &str = ":4";

pub fn print_script(shell: Shell, mut command: Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "kubectl-provreq", &mut script);
    output::print(&String::from_utf8(script)?)
}

/// Answers kubectl with a line for each completion of the last word, and then a directive.
pub fn print_candidates(mut command: Command, words: &[String]) -> Result<()> {
    command.build();
    let (prefix, before) = match words.split_last() {
        Some((last, before)) => (last.as_str(), before),
        None => ("", words),
    };
    let subcommand = before.iter().find_map(|word| command.find_subcommand(word));
    let mut lines = candidates(subcommand.unwrap_or(&command), before.last(), prefix);
    lines.retain(|candidate| candidate.starts_with(prefix));
    let directive = if lines.is_empty() {
        OFFER_FILES
    } else {
        NO_FILES
    };
    lines.push(directive.into());
    output::print(&(lines.join("\n") + "\n"))
}

/// The values of the flag before the cursor, or else the command's flags or subcommands.
fn candidates(command: &Command, previous_word: Option<&String>, prefix: &str) -> Vec<String> {
    if let Some(word) = previous_word
        && let Some(flag) = command.get_arguments().find(|flag| is_spelled(flag, word))
        && flag.get_action().takes_values()
    {
        let values = flag.get_possible_values();
        return values.iter().map(|value| value.get_name().into()).collect();
    }
    if prefix.starts_with('-') {
        let names = command.get_arguments().filter_map(Arg::get_long);
        return names.map(|name| format!("--{name}")).collect();
    }
    let names = command.get_subcommands().map(Command::get_name);
    names.map(Into::into).collect()
}

fn is_spelled(flag: &Arg, word: &str) -> bool {
    let is_long = flag
        .get_long()
        .is_some_and(|long| word == format!("--{long}"));
    let is_short = flag
        .get_short()
        .is_some_and(|short| word == format!("-{short}"));
    is_long || is_short
}
