//! The cases in `tests/cases/types`, whose README says how they are laid out.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use provreq_control_plane::User;
use serde_json::Value;

use crate::support::{
    Plane, case,
    program::{cargo, profile_dir, run},
};

/// What the cases and their generated code may use.
const CRATES: [&str; 14] = [
    "fastrand",
    "futures",
    "k8s_openapi",
    "kube",
    "provreq_client",
    "provreq_codegen",
    "provreq_envtest",
    "provreq_runtime",
    "provreq_schema",
    "schemars",
    "serde",
    "serde_json",
    "thiserror",
    "tokio",
];

/// All cases as one crate, on which the generator has run.
static SCRATCH: LazyLock<Scratch> = LazyLock::new(Scratch::generated);

#[test]
#[ignore = "compiles the cases"]
fn the_generator_says_what_is_expected_of_each_case() {
    let mut wrong = Vec::new();
    for name in &SCRATCH.cases {
        let path = case("types").join(name).join("output.txt");
        let expected = fs::read_to_string(&path).unwrap_or_default();
        let said = SCRATCH.said(name);
        if said == expected {
            continue;
        }
        if env::var_os("PROVREQ_BLESS").is_some() {
            fs::write(path, &said).unwrap();
        }
        wrong.push(format!("{name}:\n{said}"));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
#[ignore = "needs kube-apiserver"]
fn what_it_accepts_compiles_and_the_server_keeps_all_of_it() {
    let accepted: Vec<_> = SCRATCH
        .cases
        .iter()
        .filter(|name| !SCRATCH.said(name).starts_with("error"))
        .collect();
    assert!(accepted.len() >= 20, "{accepted:?}");
    fs::write(
        SCRATCH.dir.join("src/accepted.rs"),
        verifying_code(&accepted),
    )
    .unwrap();
    let mut verify = SCRATCH.compile("clippy-driver", "verify");

    let plane = Plane::empty();
    let all = SCRATCH.dir.join("all-crds");
    fs::create_dir(&all).unwrap();
    for name in accepted {
        let dir = SCRATCH.dir.join("crds").join(name);
        if let Ok(expected) =
            fs::read_to_string(case("types").join(name).join("refused-by-server.txt"))
        {
            let error = plane.apply_crds(&dir).unwrap_err().to_string();
            assert!(error.contains(expected.trim()), "{error}");
        } else if dir.exists() {
            copy(&dir, &all, &str::to_owned);
        }
    }
    plane.apply_crds(&all).unwrap();
    let verified = run(verify.env("KUBECONFIG", plane.kubeconfig(User::Admin)), "");
    assert_eq!(verified.code, 0, "{}{}", verified.stdout, verified.stderr);
}

fn has(name: &str, file: &str) -> bool {
    case("types").join(name).join(file).exists()
}

fn verifying_code(accepted: &[&String]) -> String {
    let mut modules = String::new();
    let mut calls = String::new();
    for name in accepted {
        modules += &format!("pub mod {name};\npub mod {name}_generated;\n");
        calls += &format!("println!({name:?});\n");
        let sample = format!("include_str!(\"{name}/sample.yaml\")");
        if has(name, "sample.yaml") {
            calls += &format!(
                "round_trip::<{name}_generated::apply::{name}_v1::ThingApply>(connection, {sample}).await;\n"
            );
        }
        if has(name, "sample.yaml") && !has(name, "generator.rs") {
            calls += &format!("convert::<{name}::v1::Thing, {name}::v1beta1::Thing>({sample});\n");
        }
        if has(name, "check.rs") {
            calls += &format!("{name}::check::run(connection).await;\n");
        }
    }
    format!("{modules}async fn verify_all(connection: &Connection) {{\n{calls}}}\n")
}

struct Scratch {
    dir: PathBuf,
    cases: Vec<String>,
}

impl Scratch {
    fn generated() -> Self {
        let dir = profile_dir().with_file_name("type-cases");
        if dir.exists() {
            fs::remove_dir_all(&dir).unwrap();
        }
        fs::create_dir_all(dir.join("said")).unwrap();
        copy(&case("types"), &dir.join("src"), &str::to_owned);
        let cases: Vec<_> = names_in(&case("types"))
            .into_iter()
            .filter(|name| !name.contains('.'))
            .collect();
        let mut list = String::new();
        for name in &cases {
            complete(&dir.join("src").join(name));
            list += &format!(
                "{name} {},\n",
                if has(name, "generator.rs") {
                    "its_own"
                } else {
                    "two_versions"
                }
            );
        }
        fs::write(dir.join("src/cases.rs"), format!("cases! {{\n{list}}}\n")).unwrap();

        let scratch = Self { dir, cases };
        let generated = run(&mut scratch.compile("rustc", "generate"), "");
        assert_eq!(generated.code, 0, "{}", generated.stderr);
        scratch
    }

    fn said(&self, name: &str) -> String {
        fs::read_to_string(self.dir.join("said").join(name)).unwrap()
    }

    fn compile(&self, compiler: &str, program: &str) -> Command {
        let mut command = linking(compiler);
        command
            .arg(format!("--cfg={program}"))
            .arg(format!("src/{program}.rs"));
        let compiled = run(command.current_dir(&self.dir), "");
        assert_eq!(compiled.code, 0, "{}", compiled.stderr);
        let mut program = Command::new(self.dir.join(program));
        program.current_dir(&self.dir);
        program
    }
}

/// Through cargo, a crate outside the workspace would build all of its dependencies again.
pub fn linking(compiler: &str) -> Command {
    static LIBRARIES: LazyLock<BTreeMap<String, String>> = LazyLock::new(libraries);
    let mut command = Command::new(compiler);
    command
        .args(["--edition=2024", "-Dwarnings", "-Adead_code", "-L"])
        .arg(profile_dir().join("deps"));
    command.args(CRATES.map(|name| format!("--extern={name}={}", LIBRARIES[name])));
    command
}

/// The file of each library that the tests were built with.
fn libraries() -> BTreeMap<String, String> {
    let built = run(
        &mut cargo("test --workspace --no-run --message-format=json"),
        "",
    );
    assert_eq!(built.code, 0, "{}", built.stderr);
    let mut artifacts: Vec<Value> = built
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    // serde is built for kube's macros too, with fewer features.
    artifacts.sort_by_key(|artifact| artifact["features"].as_array().map(Vec::len));
    let library = |artifact: &Value| {
        let file = artifact["filenames"][0]
            .as_str()
            .filter(|file| file.ends_with(".rlib"))?;
        Some((
            artifact["target"]["name"].as_str()?.to_owned(),
            file.to_owned(),
        ))
    };
    artifacts.iter().filter_map(library).collect()
}

/// Adds the second version and the `mod.rs` that a case leaves out.
fn complete(dir: &Path) {
    if dir.join("mod.rs").exists() {
        return;
    }
    let older = |text: &str| {
        text.replace(
            r#"version = "v1""#,
            r#"version = "v1beta1", storage = false"#,
        )
    };
    for (from, to) in [("v1", "v1beta1"), ("v1.rs", "v1beta1.rs")] {
        if dir.join(from).exists() && !dir.join("generator.rs").exists() {
            copy(&dir.join(from), &dir.join(to), &older);
        }
    }
    let mut declarations = String::new();
    for name in names_in(dir)
        .iter()
        .map(|name| name.trim_end_matches(".rs"))
        .filter(|name| !name.contains('.'))
    {
        let condition = match name {
            "generator" => "#[cfg(generate)] ",
            "check" => "#[cfg(verify)] ",
            _ => "",
        };
        declarations += &format!("{condition}pub mod {name};\n");
    }
    fs::write(dir.join("mod.rs"), declarations).unwrap();
}

pub(super) fn copy(from: &Path, to: &Path, edit: &dyn Fn(&str) -> String) {
    if from.is_file() {
        return fs::write(to, edit(&fs::read_to_string(from).unwrap())).unwrap();
    }
    fs::create_dir_all(to).unwrap();
    for name in names_in(from) {
        copy(&from.join(&name), &to.join(&name), edit);
    }
}

fn names_in(dir: &Path) -> Vec<String> {
    let name =
        |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string().unwrap();
    let mut names: Vec<_> = fs::read_dir(dir).unwrap().map(name).collect();
    names.sort();
    names
}
