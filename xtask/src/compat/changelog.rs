//! The upgrade steps that the changelog gives as `diff` blocks.

/// Lines to remove, and those to put in their place.
#[derive(Default)]
struct Hunk {
    removed: Vec<String>,
    added: Vec<String>,
}

pub struct UpgradeSteps(Vec<Hunk>);

impl UpgradeSteps {
    pub fn parse(changelog: &str) -> Self {
        let mut hunks = Vec::new();
        for block in changelog.split("```diff\n").skip(1) {
            let mut hunk = Hunk::default();
            for line in block.lines().map(str::trim_start) {
                if let Some(removed) = line.strip_prefix('-') {
                    hunk.removed.push(removed.trim().into());
                } else if let Some(added) = line.strip_prefix('+') {
                    hunk.added.push(added.into());
                } else {
                    hunks.push(std::mem::take(&mut hunk));
                }
                if line.starts_with("```") {
                    break;
                }
            }
        }
        hunks.retain(|hunk| !hunk.removed.is_empty());
        Self(hunks)
    }

    /// Applies each hunk wherever its removed lines stand, however they are indented.
    pub fn apply_to(&self, source: &str) -> String {
        let lines: Vec<_> = source.lines().collect();
        let mut rest = &lines[..];
        let mut upgraded = String::new();
        while let [first, others @ ..] = rest {
            match self.0.iter().find(|hunk| hunk.starts(rest)) {
                Some(hunk) => {
                    upgraded.extend(hunk.added.iter().map(|line| format!("{line}\n")));
                    rest = &rest[hunk.removed.len()..];
                }
                None => {
                    upgraded += &format!("{first}\n");
                    rest = others;
                }
            }
        }
        upgraded
    }
}

impl Hunk {
    fn starts(&self, lines: &[&str]) -> bool {
        let first = lines.iter().take(self.removed.len());
        first.map(|line| line.trim()).eq(&self.removed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHANGELOG: &str = "
- `kept();` is only mentioned.

  ```diff
  -old();
  -older();
  +new();
   context();
  -gone();
  ```

- kept();
";

    #[test]
    fn only_whole_hunks_of_diff_blocks_are_applied() {
        let steps = UpgradeSteps::parse(CHANGELOG);
        for (source, upgraded) in [
            (
                "    old();\n    older();\nkept();\ngone();\n",
                "new();\nkept();\n",
            ),
            ("old();\nkept();\nolder();\n", "old();\nkept();\nolder();\n"),
            ("context();\nold();\n", "context();\nold();\n"),
        ] {
            assert_eq!(steps.apply_to(source), upgraded);
        }
    }
}
