//! The generated webhooks of all families, compiled into one program that answers a review on each line.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{LazyLock, Mutex},
};

use fastrand::Rng;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use serde_json::{Value, json};

use super::{family::Family, releases};
use crate::{
    codegen::linking,
    support::{program::run, seed_or},
};

const WEBHOOKS: &str = r#"
fn to_text(number: Option<i64>) -> Result<Option<String>, String> {
    Ok(number.map(|number| number.to_string()))
}

fn to_number(text: Option<String>) -> Result<Option<i64>, std::num::ParseIntError> {
    text.map(|text| text.parse()).transpose()
}

fn main() {
    for line in std::io::stdin().lines() {
        let (release, review): (String, _) = serde_json::from_str(&line.unwrap()).unwrap();
        println!("{}", serde_json::json!(convert(&release, review)));
    }
}

use kube::core::conversion::ConversionReview;
"#;

pub static PROGRAM: LazyLock<Program> = LazyLock::new(Program::build);

pub struct Program {
    /// The first is that of [`releases`].
    pub families: Vec<Family>,
    dir: PathBuf,
    /// It ends with its input, and so with this process.
    child: Mutex<Child>,
}

impl Program {
    fn build() -> Self {
        let mut rng = Rng::with_seed(seed_or(1));
        let mut families = vec![releases::backups()];
        for (index, versions) in [2, 3, 3].into_iter().enumerate() {
            families.push(Family::random(format!("family{index}"), versions, &mut rng));
        }
        let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("evolving");
        if dir.exists() {
            fs::remove_dir_all(&dir).unwrap();
        }
        write_sources(&families, &dir.join("src"));
        let succeed = |command: &mut Command| {
            let ran = run(command.current_dir(&dir), "");
            assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
        };
        succeed(linking("rustc").arg("src/generate.rs"));
        succeed(&mut Command::new(dir.join("generate")));
        succeed(linking("clippy-driver").arg("src/webhooks.rs"));
        let mut webhooks = Command::new(dir.join("webhooks"));
        let child = webhooks
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        Self {
            families,
            dir,
            child: Mutex::new(child.unwrap()),
        }
    }

    pub fn crd(&self, family: &Family, storage: usize) -> Crd {
        let folder = self.dir.join("crds").join(release(family, storage));
        provreq_codegen::crd::read(&folder).unwrap().remove(0)
    }

    /// The answer of the webhook of the release that stores `storage`.
    pub fn review(&self, family: &Family, storage: usize, review: &Value) -> Value {
        let mut child = self.child.lock().unwrap();
        let question = json!([release(family, storage), review]);
        writeln!(child.stdin.as_mut().unwrap(), "{question}").unwrap();
        let answer = BufReader::new(child.stdout.as_mut().unwrap())
            .lines()
            .next();
        serde_json::from_str(&answer.unwrap().unwrap()).unwrap()
    }

    pub fn convert(
        &self,
        family: &Family,
        storage: usize,
        object: &Value,
        to: usize,
    ) -> Result<Value, String> {
        let request = json!({ "uid": "id", "desiredAPIVersion": family.api_version(to), "objects": [object] });
        let review = json!({ "apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "request": request });
        let response = &self.review(family, storage, &review)["response"];
        let converted = response["convertedObjects"].get(0).cloned();
        converted.ok_or_else(|| response["result"]["message"].as_str().unwrap().into())
    }
}

fn release(family: &Family, storage: usize) -> String {
    format!("{}_stores_v{}", family.name, storage + 1)
}

fn write_sources(families: &[Family], dir: &Path) {
    let [mut modules, mut generated, mut runs, mut arms] = [const { String::new() }; 4];
    for family in families {
        for storage in 0..family.versions {
            let name = release(family, storage);
            fs::create_dir_all(dir.join(&name)).unwrap();
            let mut versions = String::new();
            let mut kind = "Kind::new().webhook(Default::default())".to_owned();
            for version in 0..family.versions {
                let module = format!("v{}", version + 1);
                fs::write(
                    dir.join(format!("{name}/{module}.rs")),
                    family.source(version, storage),
                )
                .unwrap();
                versions += &format!("pub mod {module};\n");
                let declarations = family.declarations(version, storage);
                kind += &format!(
                    ".version(Version::of::<{name}::{module}::Thing>(\"{name}::{module}\"){declarations})"
                );
            }
            fs::write(dir.join(&name).join("mod.rs"), versions).unwrap();
            modules += &format!("pub mod {name};\n");
            generated += &format!("pub mod {name}_generated;\n");
            let out = format!("\"src/{name}_generated\"");
            runs += &format!(
                "let generator = Generator::new(\".\", \"generate\").crd_dir(\"crds/{name}\").types_dir({out}).client_dir({out}, \"crate\");\n\
                 let _ = generator.refinements(Refinement::ALL).kind({kind}).run(Mode::Write).unwrap();\n"
            );
            arms += &format!("{name:?} => {name}_generated::webhooks::convert_thing(review),\n");
        }
    }
    let generate = format!("{modules}use provreq_codegen::*;\nfn main() {{\n{runs}}}");
    fs::write(dir.join("generate.rs"), generate).unwrap();
    let convert = format!(
        "fn convert(release: &str, review: ConversionReview) -> ConversionReview {{ match release {{ {arms} _ => panic!() }} }}"
    );
    fs::write(
        dir.join("webhooks.rs"),
        modules + &generated + WEBHOOKS + &convert,
    )
    .unwrap();
}
