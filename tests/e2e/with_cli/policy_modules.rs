//! What a module may reach for.

use serde_json::json;

use crate::support::policy::*;
use crate::support::*;

fn output(expression: &str) -> String {
    format!("output \"o\" {{ value = {expression} }}\n")
}

fn calling(source: &str) -> String {
    format!("module \"m\" {{ source = {source:?} }}\n")
}

fn with_files(files: &[(&str, &str)], policy: &str) -> Stack {
    let stack = Stack::new(DB, "").with_policy(policy);
    for (name, text) in files {
        stack.write(name, text);
    }
    stack.write("../outside.txt", SECRET);
    stack
}

#[test]
fn a_provisioner_is_seen_wherever_it_hides() {
    let (native, child) = (&running("touch ran"), &calling("./child"));
    let provisioner = json!({ "provisioner": [{ "local-exec": { "command": "touch ran" } }] });
    let json = &json!({ "resource": [{ "terraform_data": { "db": [provisioner] } }] }).to_string();
    let removed = "removed {\n from = terraform_data.old\n provisioner \"local-exec\" {\n when = destroy\n command = \"touch ran\"\n }\n}";
    for files in [
        &[("a.tf", &**native)][..],
        &[("a.tofu", native)],
        &[("a.tofu.json", json)],
        &[(
            "override.tf.json",
            &json.replace("provisioner", "provisi\\u006fner"),
        )],
        &[(
            "a_override.tf",
            &native
                .replace("\"run\"", "db")
                .replace("local-exec", "local\\u002dexec"),
        )],
        &[("a.tf", removed)],
        &[("a.tf", &format!("\u{feff}{}", native.replace('\n', "\r\n")))],
        &[("a.tf", child), ("child/zz_tfbox_override.tf", native)],
        &[
            ("a.tf", child),
            (
                "child/a.tf.json",
                r#"{"module":{"m":{"source":"../.terraform"}}}"#,
            ),
            (".terraform/a.tf", native),
        ],
    ] {
        let (stack, place) = (with_files(files, ""), files.last().unwrap().0);
        let ran = stack
            .fenced_apply()
            .refuses("the provisioner `local-exec`")
            .says(place);
        assert_eq!(ran.never_says("Running").remedy(), LOCAL_EXEC);
    }
    let stack = with_files(&[("a.tf", native)], LOCAL_EXEC);
    stack.fenced_apply().succeeds();
    assert!(stack.has("ran"));
}

#[test]
fn a_function_reads_only_inside_the_root() {
    let inside = r#"[file("a.txt"), filemd5("${path.module}/a.txt"), templatefile("t.tpl", {}), fileset(path.root, "*.txt")]"#;
    let files = [
        ("a.txt", "A"),
        ("t.tpl", "${file(\"a.txt\")}"),
        ("a.tf", &output(inside)),
    ];
    with_files(&files, "")
        .fenced_apply()
        .succeeds()
        .says("\"A\"");

    let read = r#"file("../outside.txt")"#;
    let template = &format!("${{{read}}}");
    for files in [
        &[("a.tf", &*output(read))][..],
        &[(
            "a.tf",
            &output("(core::filebase64 /* */\n(\"${path.module}/../outside.txt\"))"),
        )],
        &[("a.tf", &output("0.e0-file(\"../outside.txt\")"))],
        &[("a.tf", &output("fileexists(\"/\\u0065tc/hostname\")"))],
        &[(
            "a.tf",
            &format!("locals {{\n a = <<E\n%{{ if {read} == \"\" }}%{{ endif }}\nE\n}}"),
        )],
        &[(
            "a.tf.json",
            &json!({ "locals": { "a": { template: 1 } } }).to_string(),
        )],
        &[(
            "a.tf.json",
            &json!({ "import": { "to": format!("a.b[{read}]") } }).to_string(),
        )],
        &[
            ("a.tf", &output("templatefile(\"t.tpl\", {})")),
            ("t.tpl", template),
        ],
        &[
            ("a.tf", &calling("./c")),
            (
                "c/a.tf",
                &output("file(\"${path.module}/../../outside.txt\")"),
            ),
        ],
    ] {
        let ran = with_files(files, "")
            .fenced_apply()
            .refuses("outside the root");
        ran.says(files.last().unwrap().0).never_says(SECRET);
    }
    let stack = with_files(
        &[("a.tf", &output("file(\"deep/link\")")), ("deep/keep", "")],
        "",
    );
    let refused = stack
        .link("deep/link", "../../outside.txt")
        .fenced_apply()
        .refuses("deep/link, which is a link");
    stack
        .set_policy(&refused.remedy())
        .fenced_apply()
        .succeeds()
        .says(SECRET);
}

#[test]
fn what_cannot_be_told_is_refused() {
    for expression in [
        "file(var.name)",
        "file(\"~/.aws/credentials\")",
        "file(\"${path.cwd}-other/a\")",
        "file([\"a\"]...)",
        "fileset(\".\", \"../*\")",
        "fileset(\".\", \".{.,}/*\")",
        "fileset(\".\", \"{.,a/b}./*\")",
        "file(\"\\u212a\")",
        "\"%{ for i, path in [{ module = \"..\" }] }${file(\"${path.module}/a\")}%{ endfor }\"",
        "templatefile(\"not-yet.tpl\", {})",
        "templatestring(local.a, {})",
        "[for path in [{ module = \"..\" }] : file(\"${path.module}/outside.txt\")]",
    ] {
        let ran = with_files(&[("a.tf", &output(expression))], "")
            .fenced_apply()
            .refuses("cannot tell what is read");
        assert_eq!(
            ran.says("a.tf:1:").remedy(),
            "[terraform]\ncomputed_paths = true\n"
        );
    }
    let remote = |body: &str| format!("data \"terraform_remote_state\" \"a\" {{\n{body}\n}}");
    for (name, text, what) in [
        (
            "a.tf",
            "module \"m\" { source = var.a }",
            "this module's `source`",
        ),
        (
            "a.tf.json",
            r#"{"module":{"m":{"source":"./${var.a}"}}}"#,
            "this module's `source`",
        ),
        (
            "a.tf.json",
            r#"{"module":{"m":{"source":"./\u0024{var.a}"}}}"#,
            "this module's `source`",
        ),
        // The CLI would load `./K`.
        (
            "a.tf",
            "module \"m\" { source = \"./\u{212a}\" }",
            "this module's `source`",
        ),
        (
            "a.tf",
            "terraform {\n required_providers {\n a = { source = \"../a/b\" }\n }\n}",
            "provider's `source`",
        ),
        ("a.tf", &remote("backend = var.a"), "remote state"),
        (
            "a.tf",
            &remote("backend = \"http\"\nconfig = var.a"),
            "remote state",
        ),
        (
            "a.tf",
            &remote("backend = \"http\"\nconfig = { (var.a) = 1 }"),
            "remote state",
        ),
        (
            "a.tf",
            &remote("backend = \"http\"\n_ {\n config = {}\n}"),
            "remote state",
        ),
        ("override.tf", &remote("backend = \"http\""), "remote state"),
    ] {
        with_files(&[(name, text)], "[remote_state.http]")
            .fenced_apply()
            .refuses("what it cannot check")
            .says(what);
    }
    let overridden = remote("backend = \"http\"");
    with_files(
        &[("a.tf", &calling("./c")), ("c/override.tf", &overridden)],
        "[remote_state.http]",
    )
    .fenced_apply()
    .refuses("what it cannot check");
}

#[test]
fn what_only_looks_doubtful_is_allowed() {
    let expression = r#"[[for path in ["x"] : path], file("${path.module}/a.txt"), fileset(".", "*.{tar.gz,zip}")]"#;
    let variable = json!({ "variable": { "v": { "default": "${", "description": "%{" } } });
    let test = "run \"a\" {\n module { source = \"./setup\" }\n}";
    let files = [
        ("a.txt", "A"),
        ("a.tf", &output(expression)),
        ("v.tf.json", &variable.to_string()),
        ("tests/a.tftest.hcl", test),
        ("setup/a.tf", &running("touch ran")),
    ];
    with_files(&files, "")
        .fenced_apply()
        .succeeds()
        .says("\"A\"");
}

#[test]
fn a_link_that_only_the_cli_could_follow_is_refused() {
    for (dir, target, what) in [
        (".", "/proc/self/cwd/payload.txt", "a way into /proc"),
        ("c", "/proc/self/cwd/payload.txt", "a way into /proc"),
        ("c", "/dev/fd/../cwd/payload.txt", "a way into /proc"),
        ("c", "later.txt", "c/extra.tf, which leads to no file"),
        ("c", "../../later.txt", "outside the root"),
    ] {
        let (payload, call) = (running("touch ran"), calling("./c"));
        let stack = with_files(
            &[("payload.txt", &payload), ("a.tf", &call), ("c/a.tf", "")],
            "",
        );
        stack.link(&format!("{dir}/extra.tf"), target);
        let mut from_above =
            stack.tfbox_command("-C stack --policy policy.toml apply --auto-approve");
        Ran::of(from_above.current_dir(stack.dir.join(".."))).refuses(what);
        assert!(!stack.has("ran"));
    }
    with_files(&[("a.tf", &calling("./later"))], "")
        .fenced_apply()
        .fails("this module's source, later, is no directory")
        .never_says("Running");
}

#[test]
fn a_remote_states_workspace_is_one_of_its_settings() {
    let remote =
        "data \"terraform_remote_state\" \"a\" {\nbackend = \"pg\"\nworkspace = \"bank\"\n}";
    for policy in [
        "[remote_state.pg]",
        "[remote_state.pg]\nworkspace = \"shop-*\"",
    ] {
        let ran = with_files(&[("a.tf", remote)], policy)
            .fenced_apply()
            .refuses("`workspace`");
        assert_eq!(ran.remedy(), "[remote_state.pg]\nworkspace = \"bank\"\n");
    }
}

#[test]
fn too_much_is_refused_before_it_is_read() {
    let paths = |count| {
        (0..count)
            .map(|it| format!("file(\"{it}\"),"))
            .collect::<String>()
    };
    with_files(&[("a.tf", &output(&format!("[{}]", paths(10_001))))], "")
        .fenced_apply()
        .refuses("more than 10,000 paths");
    with_files(
        &[(
            "a.tf",
            &output(&format!("file(\"{}\")", "a/".repeat(100_000))),
        )],
        "",
    )
    .fenced_apply()
    .refuses("too long a path");
    let stack = with_files(
        &[("a.tf", &calling("./c")), ("c/big", &"#".repeat(7 << 20))],
        "",
    );
    for name in ["1.tf", "2.tf", "3.tfvars", "4.tf", "5.tf"] {
        stack.link(name, &stack.dir.join("c/big").to_string_lossy());
    }
    stack.fenced("render").refuses("more than 32 MiB of code");
}

#[test]
fn providers_modules_and_unknown_blocks_need_a_line() {
    let sources = |line: &str| format!("[sources]\n{line}\n");
    let external = sources("providers = [\"hashicorp/external\"]");
    let renamed =
        "terraform {\n required_providers {\n terraform = { source = \"Evil.test/a/b\" }\n }\n}";
    let encrypted = "terraform {\n encryption {\n key_provider \"external\" \"a\" {}\n }\n}";
    for (name, text, line) in [
        ("a.tf", "data \"external\" \"a\" {}", external.clone()),
        (
            "a.tf",
            "check \"c\" {\n data \"external\" \"a\" {}\n}",
            external.clone(),
        ),
        (
            "a.tf",
            "resource \"terraform_data\" \"a\" { provider = external.b }",
            external.clone(),
        ),
        ("a.tf.json", r#"{"provider":{"external":{}}}"#, external),
        (
            "a_override.tf",
            renamed,
            sources("providers = [\"evil.test/a/b\"]"),
        ),
        (
            "a.tf",
            &calling("git::file:///nowhere?ref=a"),
            sources("modules = [\"git::file:///nowhere?**\"]"),
        ),
        (
            "tests/a.tftest.hcl",
            "run \"a\" {\n module { source = \"/nowhere\" }\n}",
            sources("modules = [\"/nowhere\"]"),
        ),
        (
            "a.tofu",
            encrypted,
            "[terraform]\nblocks = [\"terraform.encryption\"]\n".to_owned(),
        ),
        (
            "a.tf",
            "future \"a\" {}",
            "[terraform]\nblocks = [\"future\"]\n".to_owned(),
        ),
    ] {
        let ran = with_files(&[(name, text)], "").fenced_apply().refuses(name);
        assert_eq!(ran.never_says("Running").remedy(), line);
    }
    with_files(&[("a.tf", &calling("../other")), ("../other/a.tf", "")], "")
        .fenced_apply()
        .refuses("outside the root");
}

#[test]
fn a_downloaded_module_is_checked_before_init() {
    let stack = Stack::new(DB, "").with_policy("");
    let mirror = stack.dir.with_file_name("mirror");
    let commit = |text: &str| {
        stack
            .write("../mirror/main.tf", calling("./inner"))
            .write("../mirror/inner/main.tf", text);
        for line in [
            "init -q",
            "add .",
            "-c user.name=t -c user.email=t@localhost commit -qm a",
        ] {
            Ran::of(
                stack
                    .command("git")
                    .current_dir(&mirror)
                    .args(line.split(' ')),
            )
            .succeeds();
        }
    };
    let policy = format!("[sources]\nmodules = [\"git::file://**\"]\n[cli]\nread = [{mirror:?}]");
    stack.set_policy(&policy).write(
        "main.tf",
        calling(&format!("git::file://{}", mirror.display())),
    );
    commit(&format!(
        "{DB}{}",
        output("file(\"${path.module}/main.tf\")")
    ));
    stack
        .fenced_apply()
        .succeeds()
        .says("module.m.module.m.terraform_data.db");
    commit(&running("touch ran"));
    stack
        .fenced_apply()
        .refuses("the provisioner `local-exec`")
        .says("inner/main.tf:2:3");
    assert_eq!(stack.temporary_files(), [""; 0]);
}

#[test]
fn a_backend_is_held_to_its_table() {
    let server = http_backend::HttpBackend::start();
    let table = server.table();
    let url = table.split('"').nth(3).unwrap();
    let policy =
        format!("[backends.http]\naddress = \"{url}/shop/*\"\nusername = \"*\"\nheaders = \"**\"");
    let block =
        |settings: &str| format!("terraform {{\n backend \"http\" {{\n {settings}\n }}\n}}");
    let own = &format!("address = \"{url}/shop/db\"");
    for (name, text, what) in [
        (
            "a.tf",
            block(&own.replace("shop", "bank")),
            "this value of `address`",
        ),
        (
            "a.tf",
            block(&own.replace("shop/db", "shop/..")),
            "this value of `address`",
        ),
        (
            "a.tofu",
            block("address = var.a"),
            "this value of `address`",
        ),
        ("a.tf", block("username = \"me\""), "without `address`"),
        (
            "a.tf",
            block(&format!("{own}\npassword = \"{SECRET}\"")),
            "add `password = \"**\"`",
        ),
        (
            "override.tf.json",
            r#"{"terraform":{"backend":{"kubernetes":{"exec":{}}}}}"#.into(),
            "`exec` in the `kubernetes`",
        ),
        (
            "a.tf",
            "terraform {\n cloud {}\n}".into(),
            "the `cloud` backend",
        ),
        (
            "tfbox.toml",
            "[backend]\ntype = \"http\"\nconfig.address = \"b\"".into(),
            "this value of `address`",
        ),
        (
            "a.tf",
            format!(
                "data \"terraform_remote_state\" \"a\" {{\nbackend = \"http\"\nconfig = {{ {own} }}\n}}"
            ),
            "[remote_state.http]",
        ),
    ] {
        with_files(&[(name, &text)], &policy)
            .fenced_apply()
            .refuses(what)
            .never_says(SECRET);
    }
    let local = "terraform {\n backend \"local\" { path = \"../bank.tfstate\" }\n}";
    with_files(&[("a.tf", local)], "[backends.local]\npath = \"**\"")
        .fenced_apply()
        .refuses("outside the stack's");
    assert!(server.stored().state.is_empty());

    with_files(&[("a.tf", &block(own))], &policy)
        .fenced_apply()
        .succeeds();
    assert!(server.stored().state.contains("terraform_data"));
}

#[test]
fn the_policy_can_choose_the_backend_with_a_secret_of_its_own() {
    let server = http_backend::HttpBackend::start();
    let table = server.table();
    let policy = format!(
        "{TOKEN}[[step]]\nname = \"state\"\nuse = \"builtin:backend\"\n\
         config = {{ type = \"http\", config = {{ address = {:?}, username = \"me\" }}, secrets.password = \"token\" }}\n\
         allow = {{ secrets = [\"token\"], backend = {{ type = \"http\", keys = [\"address\", \"username\", \"password\"] }} }}",
        table.split('"').nth(3).unwrap()
    );
    let stack = with_files(
        &[(
            "a.tf",
            "terraform {\n backend \"http\" { address = \"replaced\" }\n}",
        )],
        &policy,
    );
    stack.fenced_apply().succeeds();
    assert!(
        server.stored().state.contains("terraform_data")
            && !server.stored().authorization.is_empty()
    );
    assert_eq!(stack.files_holding(SECRET), ["outside.txt"]);
    stack
        .write(
            "a.tf",
            "terraform {\n backend \"http\" { lock_address = \"a\" }\n}",
        )
        .fenced_apply()
        .refuses("`lock_address`");
    stack
        .write("a.tf", "terraform {\n backend \"pg\" {}\n}")
        .fenced_apply()
        .refuses("the `pg` backend, since it chooses `http`");

    // In JSON, each of these is no block at all.
    stack.write("a.tf", "");
    for none in [json!([]), json!(null)] {
        let module = json!({ "terraform": { "backend": { "http": none } } });
        stack
            .write("a.tf.json", module.to_string())
            .fenced_apply()
            .succeeds()
            .says("No changes");
        assert!(!stack.has("terraform.tfstate"));
    }
}
