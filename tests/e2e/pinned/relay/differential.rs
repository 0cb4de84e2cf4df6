//! The same stacks with the relay and without it give the same plans, states and lock files.

use serde_json::{Value, json};

use crate::support::clis::{ALL, Cli};
use crate::support::resources::rest_api::RestApi;
use crate::support::{servers, *};

/// What one apply has shown and left.
#[derive(Debug, PartialEq)]
struct Outcome {
    plan: Value,
    state: Value,
    lock_file: String,
}

/// Where each apply but the first takes place.
#[derive(Clone, Copy, PartialEq)]
enum Checkout {
    New,
    Initialised,
}

/// Sorts the lists that the CLI writes in no fixed order.
fn sort_unordered(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(sort_unordered),
        Value::Object(members) => {
            for (name, member) in members {
                match member.as_array_mut() {
                    Some(items)
                        if name == "relevant_attributes" || name == "sensitive_attributes" =>
                    {
                        items.sort_by_key(Value::to_string)
                    }
                    _ => sort_unordered(member),
                }
            }
        }
        _ => {}
    }
}

/// Applies each module in turn, and returns the calls and the outcome of each.
fn apply_each(stack: &Stack, checkout: Checkout, modules: &[String]) -> Vec<(String, Outcome)> {
    let apply = |module| {
        stack
            .write("main.tf", module)
            .apply()
            .succeeds()
            .never_says("warning");
        let json = |path| serde_json::from_str::<Value>(&stack.read(path)).unwrap();
        let (mut plan, mut state) = (json("../shown"), json("terraform.tfstate"));
        plan["timestamp"].take();
        state["lineage"].take();
        // The CLI counts each save, and those depend on the order in which resources end.
        state["serial"].take();
        [&mut plan, &mut state].into_iter().for_each(sort_unordered);
        let lock_file = stack.read(".terraform.lock.hcl");
        if checkout == Checkout::New {
            stack.remove(".terraform");
        }
        (
            stack.calls(),
            Outcome {
                plan,
                state,
                lock_file,
            },
        )
    };
    let outcomes = modules.iter().map(apply).collect();
    let left = [
        "terraform.tfstate",
        ".terraform",
        ".terraform.lock.hcl",
        ".tfbox",
        "../kept",
    ];
    for path in left.into_iter().filter(|path| stack.has(path)) {
        stack.remove(path);
    }
    outcomes
}

/// `reset` makes the world outside the stack as it was at first. Returns the relay's calls and outcomes.
fn compare(
    stack: Stack,
    checkout: Checkout,
    modules: &[String],
    reset: impl Fn(&Stack),
) -> Vec<(String, Outcome)> {
    let stack = stack.watched().with_env("TFBOX_RELAY", "0");
    reset(&stack);
    let plain = apply_each(&stack, checkout, modules);

    let stack = stack.with_env("TFBOX_RELAY", "");
    reset(&stack);
    let relayed = apply_each(&stack, checkout, modules);

    for ((plain_calls, plain), (calls, relayed)) in plain.iter().zip(&relayed) {
        assert_eq!(plain_calls, "init plan show apply");
        assert!(
            calls.ends_with(" plan* show* apply*") && calls.matches("plan").count() == 1,
            "{calls}"
        );
        assert_eq!(plain, relayed);
    }
    relayed
}

/// Makes a repository with one module, and returns its source.
fn published(stack: &Stack, module: &str) -> String {
    stack.write("../published/main.tf", module);
    for line in ["init", "add --all", "commit -m module"] {
        stack.git(&format!("-C ../published {line}"));
    }
    format!(
        "git::file://{}",
        stack.dir.with_file_name("published").display()
    )
}

fn with_aws(cli: Cli) {
    let moto = servers::s3();
    let stack = cli.stack("", "").with_aws(&moto);
    let source = published(
        &stack,
        "resource \"aws_cloudwatch_log_group\" \"it\" { name = \"downloaded\" }\n",
    );
    stack.write(
        "child/main.tf",
        "terraform {\n  required_providers {\n    aws = {}\n  }\n}\n\
         data \"aws_region\" \"here\" {}\noutput \"region\" { value = data.aws_region.here.region }\n",
    );

    let lasting = format!(
        r#"
provider "aws" {{ region = "eu-west-1" }}
provider "aws" {{
  alias = "far"
  region = "us-west-2"
}}
module "child" {{
  source = "./child"
  providers = {{ aws = aws.far }}
}}
module "downloaded" {{ source = "{source}" }}
output "region" {{ value = module.child.region }}
"#
    );
    let parameter = |name: &str, provider: &str| {
        format!(
            "resource \"aws_ssm_parameter\" \"{name}\" {{\n  provider = {provider}\n  name = \"of.{provider}\"\n  type = \"String\"\n  value = \"v\"\n}}\n"
        )
    };
    let first = [
        &*lasting,
        &parameter("near", "aws"),
        &parameter("far", "aws.far"),
        "resource \"aws_cloudwatch_event_bus\" \"dropped\" { name = \"dropped\" }\n",
        "data \"aws_partition\" \"dropped\" {}\n",
    ];
    let mut second = [
        &*lasting,
        &parameter("near", "aws"),
        &parameter("renamed", "aws.far"),
        "moved {\n  from = aws_ssm_parameter.far\n  to = aws_ssm_parameter.renamed\n}\n",
        "import {\n  to = aws_s3_bucket_versioning.it\n  id = \"state\"\n}\n",
        "resource \"aws_s3_bucket_versioning\" \"it\" {\n  bucket = \"state\"\n  versioning_configuration { status = \"Enabled\" }\n}\n",
    ]
    .concat();
    if cli.is_newest() {
        second += "output \"service\" { value = provider::aws::arn_parse(aws_ssm_parameter.near.arn).service }\n\
                   terraform {\n  required_providers {\n    aws = {}\n  }\n}\n\
                   ephemeral \"aws_ssm_parameter\" \"it\" { arn = aws_ssm_parameter.near.arn }\n";
    }

    let outcomes = compare(stack, Checkout::New, &[first.concat(), second], |_| {
        moto.reset()
    });
    let (calls, last) = &outcomes[1];
    assert_eq!(calls, "init* plan* show* apply*");
    let state = last.state.to_string();
    for made in [
        "eu-west-1:123456789012:parameter/of.aws",
        "us-west-2:123456789012:parameter/of.aws.far",
    ] {
        assert!(state.contains(made), "{made} is missing from {state}");
    }
    assert_eq!(last.state["outputs"]["region"]["value"], "us-west-2");
    assert!(!state.contains("dropped") && last.plan.to_string().contains("\"importing\""));
}

#[test]
fn with_aws_and_the_newest_terraform() {
    with_aws(ALL[0]);
}

#[test]
fn with_aws_and_the_newest_opentofu() {
    with_aws(ALL[1]);
}

#[test]
fn with_aws_and_the_oldest_terraform() {
    with_aws(ALL[2]);
}

#[test]
fn with_aws_and_the_oldest_opentofu() {
    with_aws(ALL[3]);
}

/// `local` is of the old SDK, `random` and `time` speak protocol 5, and `restapi` speaks 6.
#[test]
fn with_providers_of_each_protocol() {
    for cli in ALL {
        let apis = [RestApi::start(), RestApi::start()];
        let module = |constraint: &str, more: &str| {
            let mut module = format!(
                r#"
terraform {{
  required_providers {{
    local = {{ source = "registry.terraform.io/hashicorp/local", version = "1.4.0" }}
    random = {{ version = "{constraint}" }}
    restapi = {{ source = "hashicorp/restapi" }}
  }}
}}
resource "random_integer" "it" {{
  min = 1
  max = 1000
  seed = "{constraint}"
}}
resource "local_file" "it" {{
  filename = "made.txt"
  content = random_integer.it.result
}}
{more}"#
            );
            for (index, api) in apis.iter().enumerate() {
                module += &format!(
                    "provider \"restapi\" {{\n  alias = \"n{index}\"\n  uri = {}\n}}\n\
                     resource \"restapi_object\" \"n{index}\" {{\n  provider = restapi.n{index}\n  path = \"/things\"\n  data = {:?}\n}}\n",
                    api.config()["uri"],
                    json!({ "id": format!("n{index}") }).to_string()
                );
            }
            module
        };
        let clock = "resource \"time_static\" \"it\" { rfc3339 = \"2020-01-02T03:04:05Z\" }\n";
        let ephemeral = if cli.is_newest() {
            "ephemeral \"random_password\" \"it\" { length = 8 }\n"
        } else {
            ""
        };
        // A constraint changes, then a provider comes, then it is only in the state, and then it is gone.
        let modules = [
            module(">= 3.0", ""),
            module("~> 3.7", ephemeral),
            module("~> 3.6", clock),
            module("~> 3.5", ""),
            module("~> 3.4", ""),
        ];

        let outcomes = compare(cli.stack("", ""), Checkout::Initialised, &modules, |_| {
            apis.iter().for_each(|api| api.held().objects.clear());
        });
        assert!(outcomes[1].0.starts_with("init* "));
        for (index, api) in apis.iter().enumerate() {
            assert_eq!(
                Vec::from_iter(api.held().objects.keys()),
                [&format!("/things/n{index}")]
            );
        }
    }
}
