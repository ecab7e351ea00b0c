//! Finding the Rust samples in a release's docs.

use std::{fs, path::Path};

use anyhow::Result;
use walkdir::WalkDir;

pub struct Sample {
    /// The page, and for a doctest its line.
    pub place: String,
    pub form: Form,
    /// Markdown.
    pub text: String,
}

#[derive(Clone, Copy)]
pub enum Form {
    /// One fenced block.
    Doctest,
    /// A page whose blocks are the files of a crate.
    Tutorial,
}

/// Those of the manual and of every README.
pub fn find(release: &Path) -> Result<Vec<Sample>> {
    let mut samples = Vec::new();
    for entry in WalkDir::new(release).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_none_or(|extension| extension != "md") {
            continue;
        }
        let page = path.strip_prefix(release)?.display().to_string();
        let text = fs::read_to_string(&path)?;
        if page == "docs/tutorial.md" {
            samples.push(Sample {
                place: page,
                form: Form::Tutorial,
                text,
            });
            continue;
        }
        for (start, _) in text.match_indices("```rust") {
            let block = text[start..].split("\n```").next().unwrap_or_default();
            samples.push(Sample {
                place: format!("{page}:{}", text[..start].lines().count() + 1),
                form: Form::Doctest,
                text: format!("{block}\n```\n"),
            });
        }
    }
    Ok(samples)
}
