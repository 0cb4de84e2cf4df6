//! The resource runtime, on the built-in provider.

use serde_json::json;

use crate::support::resources::*;
use crate::support::*;

const GUARD: &str = "[[step]]\nname = \"keep\"\nuse = \"builtin:guard\"\n\
                     config = { deny = [{ actions = [\"delete\"], address = \"terraform_data.db\" }] }\n";

fn applied(stack: &Stack) -> Vec<String> {
    stack
        .tfbox(&format!("{APPLY} --json --parallelism 1"))
        .succeeds()
        .begun()
}

#[test]
fn references_order_the_work_and_carry_values_that_are_not_known_yet() {
    let listed = |trigger: u8| {
        let first = resource(
            BUILT_IN,
            "terraform_data.a",
            json!({ "input": { "n": [7] }, "triggers_replace": trigger }),
        );
        let input = json!({ "id": reference("terraform_data.a.id"), "n": reference("terraform_data.a.output.n.0") });
        [
            data("c", 1).after("terraform_data.b"),
            data("b", input),
            first,
        ]
    };
    let stack = Stack::listing("", &listed(1));
    stack
        .tfbox(&format!("{PLAN} --detailed-exitcode"))
        .exits(2)
        .says("input.id = (known after apply)");
    assert_eq!(stack.recorded(), [""; 0]);
    assert_eq!(
        applied(&stack),
        [
            "create terraform_data.a",
            "create terraform_data.b",
            "create terraform_data.c"
        ]
    );
    stack
        .tfbox(&format!("{PLAN} --detailed-exitcode"))
        .succeeds();

    assert_eq!(
        applied(stack.list(&listed(2))),
        [
            "delete terraform_data.a",
            "create terraform_data.a",
            "update terraform_data.b"
        ]
    );
    let id = stack.attributes("terraform_data.a")["id"].take();
    assert_eq!(
        stack.attributes("terraform_data.b")["output"],
        json!({ "id": id, "n": 7 })
    );
    assert_eq!(
        applied(stack.list(&[])),
        [
            "delete terraform_data.c",
            "delete terraform_data.b",
            "delete terraform_data.a"
        ]
    );
}

#[test]
fn strings_are_data_and_numbers_keep_every_digit() {
    let stack = Stack::listing("", &[]);
    let yaml = "resources:\n\n- id: test:test:terraform_data:a\n  extensions: {provider: terraform.io/builtin/terraform}\n  \
                attributes:\n    input: ['${1+1} %{ if }', 123456789012345678901234567890.5, 0644, no]\n";
    stack
        .write(
            "spec.yaml",
            format!("\u{feff}{}", yaml.replace('\n', "\r\n")),
        )
        .tfbox(APPLY)
        .succeeds();
    stack
        .tfbox("resource read -f spec.yaml")
        .says(r#"output = ["${1+1} %{ if }",123456789012345678901234567890.5,"0644","no"]"#);
    assert_eq!(stack.write("spec.yaml", yaml).planned(), [""; 0]);
}

#[test]
fn whatever_is_wrong_is_named_before_anything_changes() {
    let to = |path: &str| data("b", json!({ "k": [reference(path)] }));
    let mut kubernetes = data("b", 1);
    kubernetes["type"] = json!("Kubernetes");
    let deep = (0..40).fold(json!(1), |inner, _| json!([inner]));
    for (wrong, message) in [
        (
            resource(BUILT_IN, "terraform_dat.b", json!({})),
            "terraform_dat:b: the provider has no resource type `terraform_dat`",
        ),
        (
            resource(BUILT_IN, "terraform_data.b", json!({ "inpt": 1 })),
            "did you mean `input`?",
        ),
        (
            resource(BUILT_IN, "terraform_data.b", json!({ "id": "x" })),
            "terraform_data:b: `id`: is set by the provider alone",
        ),
        (
            resource("hashicorp/random", "random_pet.b", json!({})),
            "`extensions.provider`: `hashicorp/random` is not a provider with its exact version",
        ),
        (
            to("terraform_data.z.id"),
            "terraform_data:b: `input.k.0`: test:test:terraform_data:z is not listed",
        ),
        (
            to("terraform_data.a.outpt"),
            "`input.k.0`: test:test:terraform_data:a has no `outpt`",
        ),
        (to("terraform_data.a.id.typo"), "has no `id.typo`"),
        (to("terraform_data.a"), "names no attribute"),
        (
            data("b", 1).with("kusionstack.io/import-id", json!("$tfbox_secret.key")),
            "cannot refer to a secret",
        ),
        (
            to("terraform_data.b.id"),
            "each other: test:test:terraform_data:b -> test:test:terraform_data:b",
        ),
        (
            data("b", 1).after("terraform_data.z"),
            "`dependsOn.0`: test:test:terraform_data:z is not listed",
        ),
        (
            data("b", "$tfbox_secret.key"),
            "terraform_data:b: `input`: the stack declares no secret `key`",
        ),
        (data("a", 2), "listed twice"),
        (data("b c", 2), "must have four parts"),
        (data("b", deep), "more than 32 levels"),
        (
            data("b", 1).with("providermeta", json!({})),
            "did you mean `providerMeta`?",
        ),
        (
            data("b", 1).with(
                "providerMeta",
                json!({ "a": reference("terraform_data.a.id") }),
            ),
            "cannot refer to a resource",
        ),
        (
            data("b", 1).with("tfbox/timeouts", json!({ "create": "soon" })),
            "timeouts.create`: expected a time",
        ),
        (
            data("b", 1).with("tfbox/ignore-changes", json!(["inpt"])),
            "a change to ignore: `inpt`",
        ),
        (kubernetes, "must be `Terraform`"),
    ] {
        let stack = Stack::listing("", &[data("a", 1), wrong]);
        stack.tfbox(APPLY).fails(message);
        assert_eq!(stack.recorded(), [""; 0]);
    }
    let stack = Stack::listing("", &[data("a", 1)]);
    stack
        .tfbox("resource apply -f spec.yaml")
        .fails("--auto-approve");
    stack.tfbox(APPLY).succeeds();
    for (text, message) in [
        ("", "no list under"),
        ("resources:\n", "no list under"),
        ("resources: [", "spec.yaml:1:"),
        (
            "resources: []\nsecretStore: {provider: {}}",
            "$tfbox_secret",
        ),
    ] {
        stack.write("spec.yaml", text).tfbox(APPLY).fails(message);
    }
    assert_eq!(stack.recorded(), ["a"]);
}

#[test]
fn references_cannot_multiply_a_value_without_bound() {
    let copies = data("b", vec![reference("terraform_data.a.input"); 100]);
    Stack::listing("", &[data("a", "x".repeat(1 << 20)), copies])
        .tfbox(PLAN)
        .fails("references copy more than");

    // Members that are unknown have no text.
    let doubled = |index: usize| {
        let earlier = reference(&format!("terraform_data.n{}.input", index - 1));
        data(
            &format!("n{index}"),
            json!({ "a": earlier, "b": earlier, "c": earlier }),
        )
    };
    let unknown: serde_json::Map<_, _> = (0..1000)
        .map(|it| {
            (
                format!("{it:01000}"),
                reference("terraform_data.a.id").into(),
            )
        })
        .collect();
    let chain = [data("a", 1), data("n0", unknown)]
        .into_iter()
        .chain((1..20).map(doubled));
    Stack::listing("", &Vec::from_iter(chain))
        .tfbox(PLAN)
        .fails("references copy more than");
}

#[test]
fn a_resource_that_is_renamed_by_an_import_keeps_its_object() {
    let stack = Stack::listing("", &[data("old", 1)]);
    stack.tfbox(APPLY).succeeds();
    let renamed = data("new", 1).with(
        "kusionstack.io/import-id",
        stack.attributes("terraform_data.old")["id"].take(),
    );
    let replaced = resource(
        BUILT_IN,
        "terraform_data.old",
        json!({ "triggers_replace": 1 }),
    );
    stack
        .list(&[replaced, renamed.clone()])
        .tfbox(APPLY)
        .fails("would delete the object that");
    assert_eq!(
        stack.list(&[renamed]).planned(),
        ["update terraform_data.new", "forget terraform_data.old"]
    );
    assert_eq!(applied(&stack), ["update terraform_data.new"]);
    stack
        .list(&[data("new", 1).with("kusionstack.io/import-id", json!("other"))])
        .tfbox(APPLY)
        .fails("would be lost");
}

#[test]
fn a_renamed_resource_is_spared_by_an_import_and_by_a_delete() {
    for (command, left) in [
        ("resource import -f spec.yaml --auto-approve", &["new"][..]),
        (DELETE, &[]),
    ] {
        let stack = Stack::listing("", &[data("old", 1)]);
        stack.tfbox(APPLY).succeeds();
        let id = stack.attributes("terraform_data.old")["id"].take();
        stack.list(&[data("new", 1).with("kusionstack.io/import-id", id)]);
        let ran = stack.tfbox(&format!("{command} --json")).succeeds();
        assert_eq!(ran.begun(), [""; 0], "{command}");
        assert_eq!(stack.recorded(), left, "{command}");
    }
}

#[test]
fn a_renamed_resource_is_spared_by_an_import_that_only_the_state_knows() {
    for file in ["spec.yaml", "other.yaml"] {
        let stack = Stack::listing("", &[data("old", 1)]);
        stack.tfbox(APPLY).succeeds();
        let id = stack.attributes("terraform_data.old")["id"].take();
        let mut listed = vec![data("new", 1).with("kusionstack.io/import-id", id)];
        let is_same = file == "spec.yaml";
        listed.extend(is_same.then(|| data("old", 1)));
        stack.write(file, json!({ "resources": listed }).to_string());
        stack
            .tfbox(&format!("resource apply -f {file} --auto-approve"))
            .succeeds();
        let planned = stack
            .list(&Vec::from_iter(is_same.then(|| data("new", 1))))
            .planned();
        assert_eq!(planned, ["forget terraform_data.old"], "{file}");
    }
}

#[test]
fn an_id_that_is_imported_under_another_context_is_neither_spared_nor_deleted() {
    let stack = Stack::listing("", &[data("old", 1)]);
    stack.tfbox(APPLY).succeeds();
    let id = stack.attributes("terraform_data.old")["id"].take();
    let listed = [data("new", 2).with("kusionstack.io/import-id", id)];
    let other = json!({ "context": { "AWS_REGION": "south" }, "resources": listed });
    stack.write("other.yaml", other.to_string());
    stack
        .tfbox("resource apply -f other.yaml --auto-approve")
        .succeeds();
    stack
        .tfbox(DELETE)
        .fails("another `context`, so they may be one object or two");
}

#[test]
fn a_resource_is_deleted_only_under_the_context_that_it_was_applied_with() {
    let stack = Stack::listing("", &[]);
    let apply = |region: &str, key: &str, resources: &[serde_json::Value]| {
        let context = json!({ "AWS_REGION": region, "AWS_SECRET_ACCESS_KEY": key, "AWS_ROLE_SESSION_NAME": key.len().to_string() });
        stack
            .write(
                "spec.yaml",
                json!({ "context": context, "resources": resources }).to_string(),
            )
            .tfbox(APPLY)
    };
    apply("north", SECRET, &[data("a", 1)]).succeeds();
    assert_eq!(
        stack.records()[0]["context"],
        json!({ "AWS_REGION": "north" })
    );
    apply("south", SECRET, &[]).fails("another `context.AWS_REGION`");
    let replaced = resource(
        BUILT_IN,
        "terraform_data.a",
        json!({ "triggers_replace": 1 }),
    );
    apply("south", SECRET, &[replaced]).fails("another `context.AWS_REGION`");
    apply("north", "rotated-1234", &[])
        .succeeds()
        .says("1 deleted");
}

#[test]
fn a_review_binds_every_route_to_a_change() {
    let stack = Stack::listing(GUARD, &[data("db", 1)]);
    stack.tfbox(APPLY).succeeds();
    stack.tfbox(DELETE).exits(3).says("terraform_data.db");
    stack.list(&[]).tfbox(APPLY).exits(3);
    stack
        .tfbox(&format!("{PLAN} --format markdown"))
        .exits(3)
        .says("`terraform_data.db`");
    stack
        .configure("[[step]]\nname = \"gone\"\nuse = \"./gone.wasm\"")
        .tfbox(APPLY)
        .fails("gone");
    assert_eq!(stack.recorded(), ["db"]);

    let stack = Stack::listing("", &[data("db", 1)]).with_policy(GUARD);
    stack.fenced(APPLY).succeeds();
    stack.fenced(DELETE).exits(3);
    assert!(!stack.has(".tfbox/resources"));
}

#[test]
fn a_policy_bounds_providers_secrets_and_the_environment() {
    let stack = Stack::listing("", &[file("a", "a")])
        .with_policy(&format!("{TOKEN}to = {{ env = \"KEY\" }}"));
    stack
        .fenced(APPLY)
        .refuses("the provider `hashicorp/local`");
    stack
        .fenced(&format!("provider schema {LOCAL}"))
        .refuses("the provider `hashicorp/local`");
    stack
        .list(&[data("a", "$tfbox_secret.token")])
        .fenced(APPLY)
        .fails("declares no secret `token`");
    stack
        .write(
            "spec.yaml",
            "resources: []\ncontext: {AWS_CONFIG_FILE: mine}",
        )
        .fenced(APPLY)
        .refuses("to set AWS_CONFIG_FILE");
    stack
        .write("../other.yaml", "resources: []")
        .link("link.yaml", "../other.yaml");
    stack
        .fenced("resource plan -f link.yaml")
        .refuses("outside the root");
}

#[test]
fn a_secret_stays_masked_wherever_it_goes_and_after_it_is_gone() {
    let listed = [
        data(
            "a",
            json!({ "key": "$tfbox_secret.token", "open": "plain" }),
        ),
        data("b", reference("terraform_data.a.output.key")),
    ];
    let stack = Stack::listing(TOKEN, &listed);
    for line in [PLAN, APPLY, "resource read -f spec.yaml"] {
        stack
            .tfbox(line)
            .succeeds()
            .never_says(SECRET)
            .says("plain");
        stack
            .tfbox(&format!("{line} --json --verbose"))
            .succeeds()
            .never_says(SECRET);
    }
    assert_eq!(stack.attributes("terraform_data.b")["output"], SECRET);
    let holding = stack.files_holding(SECRET);
    assert!(
        holding
            .iter()
            .all(|it| it.starts_with("stack/.tfbox/resources/")
                && stack.mode(&format!("../{it}")) == 0o600),
        "{holding:?}"
    );

    let stack = stack.with_env("TOKEN", "rotated-1234");
    stack
        .tfbox(PLAN)
        .succeeds()
        .never_says(SECRET)
        .never_says("rotated");
    stack
        .configure("")
        .list(&[])
        .tfbox(APPLY)
        .succeeds()
        .never_says(SECRET)
        .says("2 deleted");
}

#[test]
fn an_imported_resource_is_forgotten_and_never_deleted() {
    let imported = |id: &str| data("a", 1).with("kusionstack.io/import-id", json!(id));
    let stack = Stack::listing("", &[imported("one"), data("b", 1)]);
    assert_eq!(
        (
            &stack.attributes("terraform_data.a")["id"],
            stack.recorded().len()
        ),
        (&json!("one"), 0)
    );
    assert_eq!(stack.attributes("terraform_data.b"), json!(null));
    stack
        .tfbox("resource import -f spec.yaml --auto-approve")
        .succeeds()
        .says("1 imported");
    assert_eq!(
        stack.planned(),
        ["update terraform_data.a", "create terraform_data.b"]
    );
    stack.tfbox(APPLY).succeeds();
    stack
        .list(&[data("b", 1).with("kusionstack.io/import-id", json!("two"))])
        .tfbox(APPLY)
        .fails("would be lost");
    stack
        .list(&[imported("one"), data("b", 1)])
        .tfbox(DELETE)
        .succeeds()
        .says("1 deleted, 1 forgotten");
    stack
        .list(&[data("b", 1)])
        .tfbox("resource import -f spec.yaml --auto-approve")
        .fails("kusionstack.io/import-id");
}

#[test]
fn each_file_prunes_only_its_own_resources() {
    let stack = Stack::listing("", &[data("a", 1), data("b", 1)]);
    stack.tfbox(APPLY).succeeds();
    stack.write(
        "more.json",
        json!({ "resources": [data("b", 1), data("c", 1)] }).to_string(),
    );
    stack
        .tfbox("resource apply -f ./more.json --auto-approve")
        .succeeds()
        .says("1 created");
    stack.list(&[]).tfbox(APPLY).succeeds();
    assert_eq!(stack.recorded(), ["b", "c"]);
}

#[test]
fn deleting_twice_succeeds_and_deleting_with_the_state_lost_does_not() {
    let stack = Stack::listing("", &[data("a", 1)]);
    for line in [APPLY, DELETE, DELETE, APPLY] {
        stack.tfbox(line).succeeds();
    }
    std::fs::remove_dir_all(stack.dir.join(".tfbox")).unwrap();
    stack.tfbox(DELETE).fails("there is no state");
}

#[test]
fn the_state_is_locked_and_a_record_that_cannot_be_read_stops_everything() {
    let stack = Stack::listing(TOKEN, &[data("a", "$tfbox_secret.token")]);
    stack.tfbox(APPLY).succeeds();
    let lock = std::fs::File::open(stack.dir.join(".tfbox/resources")).unwrap();
    lock.lock().unwrap();
    stack.tfbox(APPLY).fails("another run");
    lock.unlock().unwrap();

    let path = stack.record_files().remove(0).display().to_string();
    let whole = stack.read(&path);
    stack
        .write(&path, whole.replace("\"version\": 1", "\"version\": 2"))
        .tfbox(APPLY)
        .fails("has format 2");
    stack
        .write(&path, &whole[..whole.len() - 9])
        .tfbox(APPLY)
        .fails("is damaged")
        .never_says(SECRET);
    stack
        .write(&path, &whole)
        .write(".tfbox/resources/copy.json", &whole)
        .tfbox(APPLY)
        .fails("copy.json should be");
}

#[test]
fn a_record_of_format_1_opens_whole() {
    let stack = Stack::listing("", &[]);
    for file in checkout()
        .join("tests/formats/resources-1")
        .read_dir()
        .unwrap()
        .flatten()
    {
        stack.write(
            &format!(".tfbox/resources/{}", file.file_name().display()),
            std::fs::read(file.path()).unwrap(),
        );
    }
    let listed = [
        data("a", json!({ "key": SECRET, "size": 1 })),
        data("b", 2).after("terraform_data.a"),
    ];
    let before = stack.list(&listed).records();
    stack.tfbox(APPLY).succeeds().says("No changes");
    assert_eq!(stack.records(), before);
    let deleted = stack
        .list(&[])
        .tfbox(&format!("{APPLY} --json"))
        .succeeds()
        .never_says(SECRET);
    assert_eq!(
        deleted.begun(),
        ["delete terraform_data.b", "delete terraform_data.a"]
    );
}

#[test]
fn deep_yaml_is_read_or_refused_on_a_thread_with_the_usual_stack() {
    let nested = |levels| "[".repeat(levels) + &"]".repeat(levels);
    assert!(tfbox::provider::Value::from_yaml(&nested(100)).is_ok());
    assert!(tfbox::provider::Value::from_yaml(&nested(200)).is_err());
}
