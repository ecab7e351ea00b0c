//! What the plugin has in common with kubectl.

use std::{
    fs,
    io::{self, BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use provreq_api::conditions::{self, FAILED};
use serde_json::json;

use super::codes;
use crate::support::{
    program::{example, plugin, programs_dir, run},
    request,
};

fn dump() -> String {
    let of = |namespace, name, team| {
        json!(
            request(name)
                .namespace(namespace)
                .label("team", team)
                .build()
        )
    };
    json!({ "apiVersion": "v1", "kind": "List", "items": [of("b", "one", "x"), of("a", "two", "y"), of("a", "one", "x")] })
        .to_string()
}

#[test]
fn names_namespaces_and_selectors_choose_objects_in_files_too() {
    for (arguments, expected) in [
        ("", "b/one a/two a/one"),
        ("requests", "b/one a/two a/one"),
        ("-n a", "a/two a/one"),
        ("-n a -A one", "b/one a/one"),
        ("provreq two", "a/two"),
        ("request/one --namespace=b", "b/one"),
        ("-l team!=x", "a/two"),
        ("-n a two one", "a/two a/one"),
        ("-n a provreq two one", "a/two a/one"),
        (
            "-n a provreq/two provisioningrequest.autoscaling.x-k8s.io/one",
            "a/two a/one",
        ),
        ("-n a -n b", "b/one"),
        ("--namespace= --context= --context=", "b/one a/two a/one"),
    ] {
        let reports = run(
            &mut plugin(&format!("explain -f - -o json {arguments}")),
            dump(),
        )
        .lines();
        let names: Vec<_> = reports
            .iter()
            .map(|it| format!("{}/{}", it["namespace"], it["name"]))
            .collect();
        assert_eq!(names.join(" ").replace('"', ""), expected, "{arguments}");
        let objects = run(
            &mut plugin(&format!("get -f - -o yaml {arguments}")),
            dump(),
        )
        .objects();
        assert_eq!(objects.len(), names.len(), "{arguments}");
    }
    assert_eq!(
        run(&mut plugin("get -f - -l team=x"), dump()).stdout,
        "NAMESPACE   NAME   PHASE     REASON   PODS   GPUS   AGE   LEFT\n\
         a           one    Pending   -        2      ?      ?     -\n\
         b           one    Pending   -        2      ?      ?     -\n"
    );
}

#[test]
fn get_prints_in_kubectls_ways() {
    for (arguments, expected) in [
        (
            "two one --no-headers",
            "two Pending - 2 ? ? -\none Pending - 2 ? ? -",
        ),
        (
            "two -o wide",
            "NAME PHASE REASON PODS GPUS AGE LEFT CLASS TEMPLATES\n\
             two Pending - 2 ? ? - check-capacity.autoscaling.x-k8s.io workers",
        ),
        (
            "two absent -o name --ignore-not-found",
            "provisioningrequest.autoscaling.x-k8s.io/two",
        ),
        ("absent -o json --ignore-not-found=true", ""),
        ("buffers --ignore-not-found", ""),
    ] {
        let found = run(&mut plugin(&format!("get -f - -n a {arguments}")), dump());
        let lines = found
            .stdout
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
        assert_eq!(
            lines.collect::<Vec<_>>().join("\n"),
            expected,
            "{arguments}"
        );
        assert_eq!((found.code, &*found.stderr), (0, ""), "{arguments}");
    }
}

#[test]
fn exit_codes_tell_findings_from_bad_usage() {
    let retired = json!(
        request("r")
            .provisioning_class("check-capacity.kubernetes.io")
            .build()
    )
    .to_string();
    for (arguments, stdin, code, words) in [
        ("validate -f -", &*retired, 0, "retired-class"),
        ("validate -f - --deny-warnings", &retired, 1, "denied"),
        ("validate -f -", "# nothing\n", 0, "holds no objects"),
        (
            "validate -f -",
            "kind: Job\nmetadata:\n  name: {{ .Values.name }}\n",
            1,
            "unrendered Helm template",
        ),
        (
            "validate -f -",
            "{{- if .Values.enabled }}\nkind: Job\n{{- end }}\n",
            1,
            "unrendered Helm template",
        ),
        (
            "validate -f -",
            "apiVersion: a.b/v1\nkind: Rule\ntext: '{{ .Values }}'\n",
            0,
            "",
        ),
        (
            "validate -f -",
            "apiVersion: v1\nkind: podtemplate\n",
            1,
            "write PodTemplate",
        ),
        (
            "validate -f -",
            "apiVersion: apps/v1\nkind: PodTemplate\n",
            1,
            "with apiVersion v1",
        ),
        (
            "explain -f - absent",
            &retired,
            1,
            "holds no ProvisioningRequest \"absent\"",
        ),
        ("get -f - buffers", &retired, 0, "holds no CapacityBuffer"),
        ("get", "", 1, "cannot use the kubeconfig"),
        ("validate", "", 2, "required"),
        ("validate -f absent.yaml", "", 2, "cannot read absent.yaml"),
        ("explain -f - cronjob/web", "", 2, "is not request, buffer"),
        ("explain -f - -l a=(", "", 2, "invalid label selector"),
        ("explain -f - one -l a=b", "", 2, "not both"),
        ("get -w -f -", "", 2, "cannot be used with"),
        (
            "get -f - r absent",
            &retired,
            1,
            "holds no ProvisioningRequest \"absent\"",
        ),
        ("get -f - -o jsonpath={.items}", "", 2, "use -o json"),
        ("get -f - -o custom-columns=A:.a", "", 2, "use -o json"),
        ("explain -f - -o wide", "", 2, "only for get"),
        ("get --kubeconfig absent", "", 2, "cannot read absent"),
        ("wait r --timeout soon", "", 2, "--timeout"),
        ("wait r --timeout=-5s", "", 2, "--timeout"),
    ] {
        let found = run(&mut plugin(arguments), stdin);
        assert!(
            found.code == code && found.stderr.contains(words),
            "{arguments}: {} {}",
            found.code,
            found.stderr
        );
    }
    let as_data = run(&mut plugin("validate -f - -o json"), retired).lines();
    assert_eq!(
        [&as_data[0]["severity"], &as_data[0]["code"]],
        ["warning", "retired-class"]
    );
}

#[test]
fn a_folder_is_read_in_order_of_name_and_deeper_only_when_asked() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("sub")).unwrap();
    let template = json!({
        "apiVersion": "v1", "kind": "PodTemplate", "metadata": { "name": "workers" },
        "template": { "spec": { "containers": [{ "name": "c" }] } },
    });
    for (name, text) in [
        ("a.json", json!(request("r").build()).to_string()),
        ("b.yml", template.to_string()),
        ("notes.txt", "[".into()),
        ("sub/c.yaml", "[".into()),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let found = ["validate -f", "validate -R -f"]
        .map(|line| codes(&run(plugin(line).arg(folder.path()), "").stderr));
    assert_eq!(found, ["missing-template", "missing-template syntax"]);
}

#[test]
fn control_characters_are_escaped_and_colour_needs_a_terminal() {
    let hostile = "\u{1b}[2J\r\u{9b}\u{202e}";
    let mut object = request(hostile)
        .namespace(hostile)
        .parameter(hostile, hostile)
        .provisioning_class(hostile);
    object = object.condition(conditions::new(FAILED, true, hostile, hostile));
    let mut object = json!(object.build());
    object["spec"][hostile] = 1.into();
    for command in ["get", "explain", "validate", "get -o json", "get -o yaml"] {
        let found = run(&mut plugin(&format!("{command} -f -")), object.to_string());
        let said = found.stdout + &found.stderr;
        assert!(
            said.contains("[2J") && !said.contains(['\u{1b}', '\r', '\u{9b}', '\u{202e}']),
            "{said:?}"
        );
    }
    assert!(
        run(
            plugin("get -f -")
                .env("CLICOLOR_FORCE", "1")
                .env_remove("NO_COLOR"),
            dump()
        )
        .stdout
        .contains("\u{1b}[33mPending")
    );
}

#[test]
fn a_closed_pipe_ends_a_program_quietly() {
    let many: String = (0..3000)
        .map(|number| {
            json!(
                request(&format!("r{number}"))
                    .provisioning_class("check-capacity")
                    .build()
            )
            .to_string()
        })
        .collect();
    let lines = [
        "get -f -",
        "explain -f -",
        "convert -f -",
        "validate -f -",
        "validate -o json -f -",
    ];
    for mut command in lines
        .map(plugin)
        .into_iter()
        .chain(["validate --print -", "watch"].map(example))
    {
        let (reader, writer) = io::pipe().unwrap();
        command
            .stdin(Stdio::piped())
            .stdout(writer.try_clone().unwrap())
            .stderr(writer);
        let mut child = command.spawn().unwrap();
        let is_watch = command.get_args().len() == 0;
        drop(command);
        child
            .stdin
            .take()
            .unwrap()
            .write_all(if is_watch { b"" } else { many.as_bytes() })
            .unwrap();
        assert!(BufReader::new(reader).lines().next().is_some());
        assert_eq!(child.wait().unwrap().code(), Some(0));
    }
}

#[test]
fn shells_and_kubectl_get_completions() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(
            run(&mut plugin(&format!("completion {shell}")), "")
                .stdout
                .contains("deny-warnings"),
            "{shell}"
        );
    }
    let folder = tempfile::tempdir().unwrap();
    let completer = folder.path().join("kubectl_complete-provreq");
    std::os::unix::fs::symlink(programs_dir().join("kubectl-provreq"), &completer).unwrap();
    for (words, expected) in [
        (&["ex"][..], "explain\n:4\n"),
        (&["validate", "--de"], "--deny-warnings\n:4\n"),
        (&["get", "-o", ""], "yaml\njson\nwide\nname\n:4\n"),
        (&["plan", "-f", ""], ":0\n"),
    ] {
        assert_eq!(
            run(Command::new(&completer).args(words), "").stdout,
            expected
        );
    }
}
