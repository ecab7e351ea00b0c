//! Shell completions.

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;

use crate::output;

/// kubectl completes a plugin's arguments by running a program of this name.
pub const COMPLETER: &str = "kubectl_complete-provreq";

pub fn print_script(shell: Shell, mut command: Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "kubectl-provreq", &mut script);
    output::print(&String::from_utf8(script)?)
}

/// Answers kubectl: a line for each way to go on with the last word, and then whether to offer files.
pub fn print_candidates(mut command: Command, words: &[String]) -> Result<()> {
    command.build();
    let (started, before) = words
        .split_last()
        .map_or(("", words), |(last, before)| (last.as_str(), before));
    let chosen = before
        .iter()
        .find_map(|word| command.find_subcommand(word))
        .unwrap_or(&command);
    let is_flag = |argument: &&clap::Arg, word: &str| {
        argument
            .get_long()
            .is_some_and(|long| word == format!("--{long}"))
            || argument
                .get_short()
                .is_some_and(|short| word == format!("-{short}"))
    };
    let awaiting = before.last().and_then(|word| {
        chosen
            .get_arguments()
            .find(|argument| is_flag(argument, word))
    });
    let mut candidates: Vec<String> = match awaiting.filter(|flag| flag.get_action().takes_values())
    {
        Some(flag) => flag
            .get_possible_values()
            .iter()
            .map(|value| value.get_name().into())
            .collect(),
        None if started.starts_with('-') => chosen
            .get_arguments()
            .filter_map(|argument| Some(format!("--{}", argument.get_long()?)))
            .collect(),
        None => chosen
            .get_subcommands()
            .map(|subcommand| subcommand.get_name().into())
            .collect(),
    };
    candidates.retain(|candidate| candidate.starts_with(started));
    const OFFER_FILES: &str = ":0";
    const NO_FILES: &str = ":4";
    candidates.push(
        if candidates.is_empty() {
            OFFER_FILES
        } else {
            NO_FILES
        }
        .into(),
    );
    output::print(&(candidates.join("\n") + "\n"))
}
