use crate::support::*;

fn writing(path: &str, allow: &str) -> String {
    probe(
        "p",
        &format!(r#"files = [{{ write = ["{path}", "text"] }}]"#),
        allow,
    )
}

#[test]
fn only_granted_files_are_written() {
    let write = |path, allow| Stack::new(DB, &writing(path, allow)).tfbox("render");
    write("out/a", r#"write = ["out/*"]"#)
        .succeeds()
        .says("File out/a (step `p`):\n  | text");
    write("out/a", r#"read = ["out/*"]"#)
        .fails("may not write `out/a`")
        .says(r#"`write = ["out/a"]`"#);
    write("out/../../a", r#"write = ["**"]"#).fails("may not write");
}

#[test]
fn a_vars_step_cannot_write() {
    let stack = Stack::new(
        DB,
        &probe("p", r#"vars = [{ write = ["a", ""] }]"#, r#"write = ["a"]"#),
    );
    stack
        .tfbox("render")
        .fails("only `files` and `outputs` steps do");
}

#[test]
fn what_the_cli_loads_needs_terraform_code() {
    let backend = "[backend]\ntype = \"kubernetes\"\nconfig = { config_path = \"cluster\" }\n";
    for path in [
        "a.tf",
        "a.TF.json",
        "modules/m/a.tofu",
        "terraform.tfvars",
        "a.auto.tfvars.json",
        ".terraform.lock.hcl",
        "tests/a.tftest.hcl",
        "terraform.d/plugins/a",
        "terraform-provisioner-a",
        "a.tftpl",
        "linked/a.hcl",
        "cluster",
        "../cli.tfrc",
    ] {
        let write = |allow| {
            Stack::new(DB, &format!("{backend}{}", writing(path, allow)))
                .link("link.tf", "linked/a.hcl")
                .tfbox("render")
        };
        write(r#"write = ["../**"]"#).fails("`terraform_code = true`");
        write(r#"write = ["../**"], terraform_code = true"#).succeeds();
    }
    Stack::new(DB, &writing("a.tf", "terraform_code = true"))
        .tfbox("render")
        .fails(r#"`write = ["a.tf"]`"#);
}

#[test]
fn no_grant_writes_a_link_an_executable_or_a_protected_file() {
    let others = "var_files = [\"dev.yaml\"]\n[secrets.a]\nfrom = { file = \"key\" }\n\
                  [backend]\ntype = \"local\"\nconfig = { path = \"kept\" }\n";
    let stack = Stack::new(DB, "");
    stack
        .write("dev.yaml", "")
        .write("run.sh", "")
        .link("link", "elsewhere")
        .link("hooks", ".git")
        .write(".git/HEAD", "");
    stack.make_executable("run.sh");
    for path in [
        "link",
        "run.sh",
        "tfbox.toml",
        "a/TFBOX.toml",
        "dev.yaml",
        "key",
        "kept",
        "a.tfstate",
        ".tfbox/lock",
        ".terraform/environment",
        ".GIT/hooks/a",
        "hooks/a",
        "zz_tfbox_override.tf",
    ] {
        stack.configure(&format!(
            "{others}{}",
            writing(path, r#"write = ["**"], terraform_code = true"#)
        ));
        stack
            .tfbox("render")
            .fails(&format!("may not write `{path}`: "));
    }
}

#[test]
fn two_steps_cannot_write_one_file() {
    let step = writing("a", r#"write = ["a"]"#);
    let stack = Stack::new(DB, &(step.replace("\"p\"", "\"first\"") + &step));
    stack
        .tfbox("render")
        .fails("step `p` writes a, which step `first` has already written");
}

#[test]
fn text_that_templatefile_would_evaluate_needs_terraform_code() {
    let calling = |path: &str| format!("locals {{ a = templatefile({path}, {{}}) }}");
    let fixed = calling("\"${path.module}/user_data.sh\"");
    for (file, code, template, unrelated) in [
        (
            "more.tf",
            fixed.clone(),
            "user_data.sh",
            Some("out/user_data.sh"),
        ),
        (
            "child/main.tf",
            fixed,
            "child/user_data.sh",
            Some("user_data.sh"),
        ),
        (
            "more.tf",
            calling("\"${var.dir}/a.sh\""),
            "out/a.sh",
            Some("out/b.sh"),
        ),
        ("more.tf", calling("local.path"), "any", None),
        (
            "more.tf.json",
            r#"{"locals": {"a": "${templatefile(\"a\", {})}"}}"#.to_owned(),
            "a",
            None,
        ),
    ] {
        let stack = Stack::new("module \"child\" { source = \"./child\" }", "");
        stack.write("child/empty.tf", "").write(file, code);
        let write = |path: &str, text: &str, allow: &str| {
            let script = format!(r#"files = [{{ write = ["{path}", "{text}"] }}]"#);
            stack
                .configure(&probe("p", &script, &format!(r#"write = ["**"], {allow}"#)))
                .tfbox("render")
        };
        write(template, "${1}", "").fails("`terraform_code = true`");
        write(template, "${1}", "terraform_code = true").succeeds();
        write(template, "$1 {plain}", "").succeeds();
        unrelated.map(|path| write(path, "${1}", "").succeeds());
    }
}

#[test]
fn a_setting_that_names_no_file_protects_none() {
    let backend = "[backend]\ntype = \"s3\"\nconfig = { profile = \"dev\", bucket = \"dev\" }\n";
    Stack::new(
        DB,
        &format!("{backend}{}", writing("dev/a", r#"write = ["**"]"#)),
    )
    .tfbox("render")
    .succeeds();
}

#[test]
fn a_file_cannot_bring_endless_directories() {
    let write = |depth| {
        Stack::new(
            DB,
            &writing(&("a/".repeat(depth) + "b"), r#"write = ["**"]"#),
        )
        .tfbox("render")
    };
    write(16).succeeds();
    write(17).fails("more than 16 new directories");
}
