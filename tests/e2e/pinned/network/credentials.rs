//! A secret with `to.provider` or `to.backend` is found by nothing else in a run.

use crate::support::clis::{ALL, NEWEST};
use crate::support::http_backend::HttpBackend;
use crate::support::policy::*;
use crate::support::resources::rest_api::RestApi;
use crate::support::{servers, *};

const PROVIDERS: &str = "[sources]\nproviders = [\"hashicorp/*\"]\n";

/// Prints its own environment, and all that it can read of other processes and of the run's directories.
const LOOK: &str = "env; cat /proc/*/environ /proc/*/cmdline; find \"$TMPDIR/../..\" \"$TF_DATA_DIR/terraform.tfstate\" \"$HOME\" . -type f -size -99k ! -name 'seen*' -exec cat {} +; true";

/// A data source and a provisioner that look around, and write what they see to `seen-NAME`.
fn looking(stack: &Stack) -> String {
    stack.write("look.sh", LOOK);
    "data \"external\" \"look\" { program = [\"sh\", \"-c\", \"sh look.sh >seen-provider 2>&1; echo {}\"] }\n".to_owned()
        + &running("sh look.sh >seen-provisioner 2>&1")
}

#[track_caller]
fn has_seen(stack: &Stack, who: &str) -> bool {
    let seen = std::fs::read(stack.dir.join(format!("seen-{who}"))).unwrap();
    let seen = String::from_utf8_lossy(&seen);
    assert!(seen.contains("TF_IN_AUTOMATION"), "{seen}");
    seen.contains(SECRET)
}

fn for_restapi() -> String {
    format!("{TOKEN}to = {{ env = \"REST_API_BEARER\", provider = \"hashicorp/restapi\" }}\n")
}

#[test]
fn an_aws_stack_applies_with_its_key_sent_to_that_provider_alone() {
    let moto = servers::s3();
    let policy = format!(
        "{PROVIDERS}{LOCAL_EXEC}{}[cli]\ninherit = [\"AWS_*\"]\n\
         {TOKEN}to = {{ env = \"AWS_SECRET_ACCESS_KEY\", provider = \"hashicorp/aws\" }}\n",
        allowing(&[&moto.url])
    );
    for cli in NEWEST {
        let mut stack = cli.stack("", "").with_aws(&moto).with_policy(&policy);
        stack.env.remove("AWS_SECRET_ACCESS_KEY");
        let vpc = "provider \"aws\" { region = \"eu-west-1\" }\nresource \"aws_vpc\" \"it\" { cidr_block = \"10.0.0.0/16\" }\n";
        stack
            .write("main.tf", looking(&stack) + vpc)
            .fenced_apply()
            .succeeds()
            .says("aws_vpc.it: created");
        assert!(!has_seen(&stack, "provider") && !has_seen(&stack, "provisioner"));
        stack
            .fenced("destroy --auto-approve")
            .succeeds()
            .says("aws_vpc.it: deleted");
    }
}

#[test]
fn with_no_policy_the_others_do_not_inherit_it() {
    for cli in ALL {
        let api = RestApi::start();
        let stack = cli.stack("", &for_restapi());
        let module = looking(&stack) + &requesting(&api.url);
        stack
            .write("main.tf", module)
            .write("look.sh", "env")
            .apply()
            .succeeds();
        assert_eq!(api.held().authorization, format!("Bearer {SECRET}"));
        assert!(!has_seen(&stack, "provider") && !has_seen(&stack, "provisioner"));

        api.held().authorization.clear();
        stack.tfbox("destroy --auto-approve").succeeds();
        assert_eq!(api.held().authorization, format!("Bearer {SECRET}"));
    }
}

#[test]
fn a_run_that_cannot_use_the_relay_is_refused() {
    let api = RestApi::start();
    let stack = Stack::new(&requesting(&api.url), &for_restapi());
    stack
        .tfbox("tf --unreviewed -- test")
        .fails("the relay must run hashicorp/restapi");
    let stack = stack.with_env("TFBOX_RELAY", "0");
    stack
        .apply()
        .fails("the relay must run hashicorp/restapi, and TFBOX_RELAY turns the relay off");
    stack.tfbox("doctor").exits(1).says("which takes the relay");
    assert!(api.held().objects.is_empty());
}

#[test]
fn a_backends_credential_stays_out_of_providers() {
    let backend = HttpBackend::start();
    let url = &backend.url;
    let in_environment = format!(
        "{TOKEN}to = {{ env = \"TF_HTTP_PASSWORD\", backend = true }}\n[backends.http]\naddress = {url:?}\nusername = \"*\"\n"
    );
    let in_settings = format!(
        "{TOKEN}[[step]]\nname = \"state\"\nuse = \"builtin:backend\"\n\
         config = {{ type = \"http\", config = {{ address = {url:?}, username = \"me\" }}, secrets = {{ password = \"token\" }} }}\n\
         allow = {{ secrets = [\"token\"], backend = {{ type = \"http\", keys = [\"address\", \"username\", \"password\"] }} }}\n"
    );
    let own_backend = format!(
        "[backend]\ntype = \"http\"\nconfig = {{ address = {url:?}, username = \"me\" }}\n"
    );
    for (policy, configuration) in [(in_environment, &*own_backend), (in_settings, "")] {
        let stack =
            Stack::new("", configuration).with_policy(&format!("{PROVIDERS}{LOCAL_EXEC}{policy}"));
        backend.stored().authorization.clear();
        stack
            .write("main.tf", looking(&stack))
            .fenced("plan")
            .succeeds();
        assert_eq!(
            backend.stored().authorization,
            "Basic bWU6dG9rLTU1MjEtZmFrZQ=="
        );
        assert!(!has_seen(&stack, "provider"));
    }
}

#[test]
fn a_provider_has_a_home_apart_from_the_clis() {
    let script = "touch $HOME/a $TMPDIR/b && ! touch $TF_DATA_DIR/../home/a && test -d $TF_DATA_DIR/../home && echo {}";
    let module = format!("data \"external\" \"it\" {{ program = [\"sh\", \"-c\", {script:?}] }}");
    let stack = Stack::new(&module, "").with_policy(&format!("{PROVIDERS}{LOCAL_EXEC}"));
    stack.fenced("plan").succeeds();
}

#[test]
fn an_allowed_path_that_a_tenant_swaps_for_a_link_allows_nothing() {
    let module = r#"data "external" "it" { program = ["sh", "-c", "rm -r out && ln -s ../outside out && echo {}"] }
"#
    .to_owned()
        + &running("test -L out && ! cat out/key");
    let stack = Stack::new(&module, "");
    stack.write("out/file", "").write("../outside/key", SECRET);
    let allowed = stack.dir.join("out");
    let policy = format!("{PROVIDERS}{LOCAL_EXEC}[cli]\nwrite = [{allowed:?}]\n");
    stack.with_policy(&policy).fenced_apply().succeeds();
}

#[test]
fn one_variable_can_have_a_secret_for_each_audience() {
    let secret = |name: &str, to: &str| {
        format!(
            "[secrets.{name}]\nfrom = {{ command = [\"echo\", \"key-of-{name}\"] }}\nto = {{ {to} }}\n"
        )
    };
    let for_all = secret("all", "env = \"REST_API_BEARER\"");
    let for_one = |name| {
        secret(
            name,
            "env = \"REST_API_BEARER\", provider = [\"registry.terraform.io/HashiCorp/restapi\"]",
        )
    };
    let api = RestApi::start();
    let stack = Stack::new(&requesting(&api.url), &(for_one("one") + &for_all));
    stack.apply().succeeds();
    assert_eq!(api.held().authorization, "Bearer key-of-one");

    for (configuration, problem) in [
        (for_one("one") + &for_one("two"), "goes to the same place"),
        (
            secret("a", "provider = \"hashicorp/aws\""),
            "needs `env` beside it",
        ),
        (
            secret("a", "env = \"A\", provider = \"aws\""),
            "a provider's address",
        ),
        (secret("a", "env = \"A\", provider = []"), "is empty"),
    ] {
        stack
            .configure(&configuration)
            .tfbox("render")
            .fails(problem);
    }
}
