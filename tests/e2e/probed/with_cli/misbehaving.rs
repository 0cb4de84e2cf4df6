//! Tenants' components that do their worst. After each, the same runtime completes an ordinary run.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use tfbox::{Control, Policy, Runtime};
use wasm_encoder::{ComponentExportKind, ComponentInstanceSection, ComponentSection, RawSection};

use crate::support::embedded::*;
use crate::support::web::WebServer;
use crate::support::*;

/// As wide as it can be without giving up a promise.
const POLICY: &str = r#"
[allow]
read = ["**"]
write = ["**"]
exec = [["sleep", "*"], ["cat", "**"]]
http = ["http://127.0.0.1:*"]
secrets = ["*"]
sensitive = ["*"]
[limits]
time = "10m"
[sources]
steps = ["*.wasm"]
secret_env = ["TOKEN"]
"#;

const GRANT: &str = r#"secrets = ["token"]"#;

struct Platform {
    runtime: Runtime,
    policy: Policy,
    component: Vec<u8>,
}

fn step(name: &str, script: &str, allow: &str) -> String {
    format!(
        "[[step]]\nname = \"{name}\"\nuse = \"p.wasm\"\nconfig = {{ {script} }}\nallow = {{ {allow} }}\n"
    )
}

fn vars(actions: &str, allow: &str) -> String {
    step("p", &format!("vars = [{actions}]"), allow)
}

fn files(actions: &str, allow: &str) -> String {
    step("p", &format!("files = [{actions}]"), allow)
}

fn on_platform(inner: impl AsyncFnOnce(&mut Platform)) {
    let inner = async || {
        let (runtime, policy) = (runtime_with_helper(), Policy::parse(POLICY).unwrap());
        inner(&mut Platform {
            runtime,
            policy,
            component: fs::read(guest("probe")).unwrap(),
        })
        .await;
    };
    embedded(
        || Stack::new("", "").with_policy(""),
        inner,
        |stack| {
            assert_eq!(stack.temporary_files(), [""; 0]);
            assert_eq!(stack.read("outside"), "theirs");
        },
    );
}

impl Platform {
    /// Applies a fresh stack. Returns its error or its outputs, and then its events.
    async fn apply(&self, steps: &str, prepare: impl FnOnce(&Path)) -> String {
        let dir = tempfile::tempdir_in(".").unwrap();
        let write = |name, content: &[u8]| fs::write(dir.path().join(name), content).unwrap();
        let module = "variable \"v\" { default = \"\" }\noutput \"v\" { value = var.v }\n\
                      variable \"s\" {\n default = null\n sensitive = true\n}\n\
                      output \"s\" { value = nonsensitive(sensitive(strrev(coalesce(var.s, \"-\")))) }\n";
        write("main.tf", module.as_bytes());
        write("tfbox.toml", format!("{TOKEN}{steps}").as_bytes());
        write("p.wasm", &self.component);
        prepare(dir.path());
        let stack = tfbox::Stack::from_dir(dir.path())
            .policy(&self.policy)
            .open()
            .unwrap();
        let (control, events) = observed();
        let ended = apply(&self.runtime, &stack, &control).await;
        let ended = ended.map_or_else(|it| it.to_string(), |it| format!("applied {it:?}"));
        format!(
            "{ended}\n{}",
            serde_json::to_string(&*events.lock().unwrap()).unwrap()
        )
    }

    async fn survives(&self, steps: &str, ending: &str) -> String {
        self.survives_in(steps, ending, |_| {}).await
    }

    /// `ending` is part of the first line of what [`apply`](Self::apply) returns.
    async fn survives_in(&self, steps: &str, ending: &str, prepare: impl FnOnce(&Path)) -> String {
        let descriptors = || fs::read_dir("/proc/self/fd").unwrap().count();
        fs::write("outside", "theirs").unwrap();
        let before = descriptors();
        let told = self.apply(steps, prepare).await;
        assert!(
            told.lines().next().unwrap().contains(ending),
            "{steps}\n{told:.2000}"
        );
        let reversed: String = SECRET.chars().rev().collect();
        assert!(
            !told.contains(SECRET) && !told.contains(&reversed),
            "{steps}\n{told:.2000}"
        );

        let dir = tempfile::tempdir_in(".").unwrap();
        fs::write(dir.path().join("main.tf"), echo("v")).unwrap();
        let ordinary =
            tfbox::Stack::from_dir(dir.path()).config(&serde_json::json!({ "vars": { "v": 1 } }));
        let outputs = apply(
            &self.runtime,
            &ordinary.open().unwrap(),
            &Control::default(),
        )
        .await;
        assert_eq!(
            outputs.unwrap()["v"].value().unwrap().as_str(),
            "1",
            "{steps}"
        );
        // The first program makes Tokio open a few for good.
        assert!(descriptors() <= before + 8, "{steps}");
        told
    }

    /// Makes the probe instantiate `module` too, before it is called.
    fn carry(&mut self, module: &str) {
        let nested = wat::parse_str(format!(
            "(component (core module $m {module}) (core instance (instantiate $m)))"
        ));
        let mut component = fs::read(guest("probe")).unwrap();
        let types = wasmparser::Validator::new()
            .validate_all(&component)
            .unwrap();
        RawSection {
            id: 4,
            data: &nested.unwrap(),
        }
        .append_to_component(&mut component);
        let nothing: [(&str, ComponentExportKind, u32); 0] = [];
        let mut instances = ComponentInstanceSection::new();
        instances
            .instantiate(types.as_ref().component_count(), nothing)
            .append_to_component(&mut component);
        self.component = component;
    }
}

#[test]
fn no_guest_holds_the_host_for_longer_than_its_time() {
    on_platform(async |platform| {
        let short = |steps: String| steps + "limits.time = \"200ms\"";
        for action in [r#""spin""#, r#""sleep""#, r#"{ run = ["sleep", "3600"] }"#] {
            platform
                .survives(
                    &short(vars(action, r#"exec = [["sleep", "*"]]"#)),
                    "`time` limit of 200ms",
                )
                .await;
        }
        let fifo = |dir: &Path| {
            fs::create_dir(dir.join("data")).unwrap();
            rustix::fs::mkfifoat(rustix::fs::CWD, dir.join("data/pipe"), 0o600.into()).unwrap();
        };
        platform
            .survives_in(
                &vars(r#"{ read = "data/pipe" }"#, r#"read = ["**"]"#),
                "not a regular file",
                fifo,
            )
            .await;
        platform.carry("(func $spin (loop (br 0))) (start $spin)");
        platform
            .survives(&short(vars("", "")), "`time` limit of 200ms")
            .await;
    });
}

#[test]
fn no_guest_fills_the_hosts_memory() {
    on_platform(async |platform| {
        let small = |steps: String| {
            steps + "limits = { memory = \"32MiB\", output = \"1MiB\", file_bytes = \"1MiB\" }"
        };
        for (actions, ending) in [
            (r#""allocate""#, "`memory` limit of 32.0 MiB"),
            (
                r#"{ repeat = ["x", 1100000] }, { set = ["v", "<0>"] }"#,
                "`output` limit of 1.0 MiB",
            ),
            (
                r#"{ repeat = ["x", 3500000] }, { set = ["v", "<0>"] }"#,
                "too much data is being copied",
            ),
            (
                r#"{ alias = [100000, 1000000] }"#,
                "too much data is being copied",
            ),
            (r#""hoard""#, "crashed"),
            (r#"{ random = 1073741824 }"#, "crashed"),
            (
                r#"{ repeat = ["x", 4000] }, { times = [100000, { try = { secret = "<n><0>" } }] }"#,
                "more than the audit holds",
            ),
        ] {
            platform.survives(&small(vars(actions, "")), ending).await;
        }
        let flooded = platform
            .survives(&small(vars("{ flood = [1000000, 1000] }", "")), "applied")
            .await;
        assert!(flooded.contains("dropped at the `log` limit") && flooded.len() < 2 << 20);
        for (module, ending) in [
            (
                "(memory 200) (memory 200) (memory 200)".to_owned(),
                "`memory` limit",
            ),
            ("(table 5000000 funcref)".to_owned(), "`memory` limit"),
            ("(memory 0)".repeat(100), "memory count too high"),
        ] {
            platform.carry(&module);
            platform.survives(&small(vars("", "")), ending).await;
        }
    });
}

#[test]
fn no_guest_takes_the_hosts_descriptors_disk_or_terminal() {
    on_platform(async |platform| {
        let opening =
            r#"{ times = [3000, { read = "main.tf" }] }, { times = [300, { list = "." }] }"#;
        platform
            .survives(&vars(opening, r#"read = ["**"]"#), "applied")
            .await;
        let printing = r#"{ print = "\u001b]0;title\u0007\u001b[2Jplain\n" }, { repeat = ["more\n", 10000] }, { times = [100, { print = "<1>" }] }"#;
        let printed = platform.survives(&vars(printing, ""), "applied").await;
        assert!(
            printed.contains("\"plain\\n")
                && !printed.contains("\\u001b")
                && printed.len() < 2 << 20
        );
        let write = r#"write = ["out/*"]"#;
        platform
            .survives(
                &files(r#"{ times = [3000, { write = ["out/<n>", ""] }] }"#, write),
                "`files` limit",
            )
            .await;
        let filling = files(
            r#"{ repeat = ["x", 100000] }, { times = [900, { write = ["out/<n>", "<0>"] }] }"#,
            write,
        );
        platform.survives(&filling, "`file_bytes` limit").await;
    });
}

#[test]
fn a_guest_that_crashes_or_exits_approves_nothing() {
    on_platform(async |platform| {
        platform.component = fs::read(guest("reviewer")).unwrap();
        for (action, cause) in [
            ("recurse", "crashed"),
            ("sprawl", "out of bounds"),
            ("exit", "exited with status 0"),
        ] {
            let review = step("p", &format!("review = [\"{action}\"]"), "");
            platform
                .survives(&review, "the plan was denied by `p`")
                .await;
            platform.component = fs::read(guest("probe")).unwrap();
            platform
                .survives(&vars(&format!("\"{action}\""), ""), cause)
                .await;
            platform.component = fs::read(guest("reviewer")).unwrap();
        }
    });
}

#[test]
fn no_guest_reaches_a_file_that_it_was_not_granted() {
    on_platform(async |platform| {
        let prepare = |dir: &Path| {
            let (data, outside) = (
                dir.join("data"),
                dir.join("../outside").canonicalize().unwrap(),
            );
            fs::create_dir(&data).unwrap();
            symlink("../../outside", data.join("out")).unwrap();
            symlink("../..", data.join("up")).unwrap();
            symlink(&outside, data.join("absolute")).unwrap();
            fs::hard_link(&outside, data.join("hard")).unwrap();
            fs::write(data.join("run.sh"), "").unwrap();
            fs::set_permissions(data.join("run.sh"), PermissionsExt::from_mode(0o755)).unwrap();
        };
        let (read, write) = (r#"read = ["data/**"]"#, r#"write = ["data/**"]"#);
        let rules = "[[step]]\nname = \"rules\"\nuse = \"builtin:guard\"\nconfig.deny = [{ actions = [\"delete\"] }]\nallow.read = [\"data/rules/*\"]\n";
        for (steps, ending) in [
            (
                vars(r#""ambient", { set = ["v", "<0>"] }"#, ""),
                "env=0 args=0 dir=false file=false tcp=false udp=false",
            ),
            (vars(r#"{ read = "main.tf" }"#, ""), "may not read"),
            (vars(r#"{ run = ["cat"] }"#, ""), "may not run"),
            (
                vars(r#"{ read = "data/../../outside" }"#, read),
                "may not read",
            ),
            (vars(r#"{ read = "data/out/" }"#, read), "may not read"),
            (
                vars(r#"{ read = "data/up/outside" }"#, read),
                "may not read",
            ),
            (vars(r#"{ read = "data/absolute" }"#, read), "may not read"),
            (
                files(r#"{ write = ["data/new", ""] }"#, read),
                "may not write",
            ),
            (
                files(r#"{ link = ["data/new", "../../outside"] }"#, write),
                "WASI has no directory",
            ),
            (
                files(r#"{ write = ["data/out", ""] }"#, write),
                "it is a link",
            ),
            (
                files(r#"{ write = ["data/up/outside", ""] }"#, write),
                "may not write",
            ),
            (
                files(r#"{ write = ["data/run.sh", "id"] }"#, write),
                "it is executable",
            ),
            (
                files(r#"{ write = ["data/rules/a", ""] }"#, write) + rules,
                "a review step may read it",
            ),
            (
                files(r#"{ write = ["data/hard", "mine"] }"#, write),
                "which tfbox did not write",
            ),
        ] {
            let told = platform.survives_in(&steps, ending, prepare).await;
            assert!(
                !told.contains("theirs") && fs::read_to_string("outside").unwrap() == "theirs",
                "{steps}"
            );
        }
    });
}

#[test]
fn no_guest_gets_at_a_secrets_value() {
    on_platform(async |platform| {
        let holding = |actions: &str, more: &str| {
            vars(
                &format!(r#"{{ secret = "token" }}, {actions}"#),
                &format!("{GRANT}, {more}"),
            )
        };
        // The module reverses `s`, which would show a secret that was filled in.
        let forged = vars(
            &format!(
                r#"{{ set = ["s", "tfbox_secret_{}_0000000"] }}"#,
                "0".repeat(32)
            ),
            GRANT,
        );
        let reused = holding(r#"{ reverse = "<0>" }, { set = ["v", "<1>"] }"#, "")
            + &step(
                "later",
                r#"vars = [{ secret = "token" }, { reverse = "<v>" }, { set = ["s", "<1>"] }]"#,
                GRANT,
            );
        let read_back = files(
            r#"{ secret = "token" }, { write = ["a", "<0>"] }"#,
            &format!(r#"{GRANT}, write = ["a"]"#),
        ) + &step(
            "later",
            r#"files = [{ read = "a" }, { reverse = "<0>" }, { log = "<1>" }]"#,
            r#"read = ["*"]"#,
        );
        let state = step(
            "p",
            r#"outputs = [{ read = "terraform.tfstate" }]"#,
            r#"read = ["*"]"#,
        );
        for (steps, ending) in [
            (forged, "_terces_xobft"),
            (reused, "_terces_xobft"),
            (
                vars(r#"{ secret = "token" }"#, ""),
                "may not use the secret",
            ),
            (
                holding(
                    r#"{ reverse = "<0>" }, { log = "<0> <1>" }, { print = "<0>" }, { fail = "<0>" }"#,
                    "",
                ),
                "failed: (sensitive)",
            ),
            (
                holding(r#"{ run = ["cat", "<0>"] }"#, r#"exec = [["cat", "**"]]"#),
                "give a secret to a program",
            ),
            (
                holding(r#"{ pipe = ["<0>", ["cat"]] }"#, r#"exec = [["cat"]]"#),
                "give a secret to a program",
            ),
            (
                holding(r#"{ set = ["v", "<0>"] }"#, ""),
                "does not declare sensitive",
            ),
            (
                holding(r#"{ set = ["<0>", 1] }"#, ""),
                "put a secret into a name",
            ),
            (
                holding(r#"{ upper = "<0>" }, { set = ["s", "<1>"] }"#, ""),
                "altered a placeholder",
            ),
            (read_back, "a step that holds secrets may write there"),
            (state, "state holds secrets"),
        ] {
            platform.survives(&steps, ending).await;
        }
    });
}

#[test]
fn no_guest_gets_out_through_terraform() {
    on_platform(async |platform| {
        for name in [
            "a.tf",
            "a.tofu.json",
            "A.AUTO.tfvars",
            "terraform.d/plugins/a",
            "tests/a.tftest.hcl",
            ".terraform.lock.hcl",
        ] {
            platform
                .survives(
                    &files(
                        &format!(r#"{{ write = ["{name}", ""] }}"#),
                        r#"write = ["**"]"#,
                    ),
                    "Terraform would load",
                )
                .await;
        }
        for name in [
            ".terraform/environment",
            "terraform.tfstate",
            "tfbox.toml",
            "p.wasm",
        ] {
            platform
                .survives(
                    &files(
                        &format!(r#"{{ write = ["{name}", ""] }}"#),
                        r#"write = ["**"]"#,
                    ),
                    "may not write",
                )
                .await;
        }
        platform
            .survives(&vars(r#"{ set = ["v", "${1 + 1}"] }"#, ""), "${1 + 1}")
            .await;
        platform
            .survives(
                &step("p", r#"backend = [{ type = "http" }]"#, ""),
                "may not choose",
            )
            .await;
    });
}

#[test]
fn a_component_that_is_too_costly_to_compile_is_killed() {
    on_platform(async |platform| {
        // Each `br_table` passes many values along many edges.
        let (types, targets) = ("i32 ".repeat(500), "0 1 ".repeat(5000));
        let block = format!("(block (type $t) (block (type $t) local.get 0 br_table {targets} 0))");
        let values = "local.get 0 ".repeat(500);
        let function = format!(
            "(func (export \"f\") (param i32) (result {types}) {values} {})",
            block.repeat(100)
        );
        platform.carry(&format!(
            "(type $t (func (param {types}) (result {types}))) {function}"
        ));
        for (limit, ending) in [
            ("compile_time = \"300ms\"", "took longer than 300ms"),
            ("compile_memory = \"48MiB\"", "more than 48.0 MiB"),
        ] {
            platform.policy = Policy::parse(&POLICY.replace("time = \"10m\"", limit)).unwrap();
            platform.survives(&vars("", ""), ending).await;
            assert_eq!(children(), "");
        }
    });
}

#[test]
fn no_request_gets_past_its_grant_or_its_limits() {
    on_platform(async |platform| {
        let (own, other) = (WebServer::scripted(), WebServer::scripted());
        let allow = format!("http = [{:?}], {GRANT}", own.url);
        let with_token = format!(
            r#"{{ secret = "token" }}, {{ send = ["GET {}", {{ x-key = "<0>" }}, ""] }}"#,
            own.url
        );
        for (actions, ending) in [
            (format!("{{ get = {:?} }}", other.url), "may not send GET"),
            (
                format!("{{ get = \"{}/to?{}\" }}", own.url, other.url),
                "on a redirect from",
            ),
            (with_token, "may not send the secret `token`"),
            (
                format!("{{ get = \"{}/endless\" }}", own.url),
                "`output` limit",
            ),
        ] {
            platform.survives(&vars(&actions, &allow), ending).await;
        }
        assert!(other.take().is_empty());
        assert!(
            own.take()
                .iter()
                .all(|request| request.header("x-key").is_empty())
        );
    });
}
