//! A report as text.

use std::fmt;

use provreq_schema::internal::text::Plain;
use textwrap::{Options, WordSeparator, WordSplitter};

use super::report::Report;
use crate::finding::{Finding, Severity};

const WIDTH: usize = 120;
/// This is as wide as a label with its margins.
const INDENT: &str = "         ";

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Plain(&self.summary))?;
        write_chain(f, &self.chain)?;
        for (position, finding) in self.findings.iter().enumerate() {
            write_finding(f, finding, position == 0)?;
        }
        for event in &self.events {
            labelled(f, "Event", event)?;
        }
        if !self.unread.is_empty() {
            labelled(
                f,
                "Unread",
                &format!("{}, which may tell more", self.unread.join(", ")),
            )?;
        }
        Ok(())
    }
}

/// Writes the chain, and wraps it only between two links.
fn write_chain(f: &mut fmt::Formatter<'_>, links: &[String]) -> fmt::Result {
    let mut width = 0;
    for link in links.iter().map(|link| Plain(link).to_string()) {
        if width == 0 {
            f.write_str("\n  ")?;
        } else if width + link.len() + 3 > WIDTH {
            f.write_str("\n  > ")?;
            width = 2;
        } else {
            f.write_str(" > ")?;
            width += 1;
        }
        f.write_str(&link)?;
        width += link.len() + 2;
    }
    Ok(())
}

fn write_finding(f: &mut fmt::Formatter<'_>, finding: &Finding, is_first: bool) -> fmt::Result {
    let label = match finding.severity {
        _ if !is_first => "Also",
        Severity::Note => "State",
        Severity::Warning | Severity::Error => "Cause",
    };
    labelled(f, label, &finding.message)?;
    for detail in &finding.details {
        labelled(f, "", detail)?;
    }
    if finding.needs_action {
        labelled(f, "", "waiting will not help")?;
    }
    if !finding.fix.is_empty() {
        labelled(
            f,
            if finding.command_is_fix {
                "Fix"
            } else {
                "Next"
            },
            &finding.fix,
        )?;
    }
    // A command is never wrapped, so that it can be pasted.
    if let Some(command) = &finding.command {
        write!(f, "\n{INDENT}{}", Plain(command))?;
    }
    Ok(())
}

fn labelled(f: &mut fmt::Formatter<'_>, label: &str, text: &str) -> fmt::Result {
    let start = &format!("  {label:<7}");
    let margin = " ".repeat(start.len() + 2);
    // A name stays whole, so that it can be copied.
    let options = Options::new(WIDTH)
        .initial_indent(start)
        .subsequent_indent(&margin)
        .break_words(false)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation);
    write!(f, "\n{}", textwrap::fill(&Plain(text).to_string(), options))
}
