//! Follows `docs/terragrunt.md` with the real Terragrunt, and AWS's provider on moto.

use crate::support::servers::s3;
use crate::support::*;

const MODULES: [(&str, &str); 3] = [
    (
        "vpc",
        r#"variable "cidr" {}
resource "aws_vpc" "main" { cidr_block = var.cidr }
output "id" { value = aws_vpc.main.id }"#,
    ),
    (
        "queue",
        r#"variable "env" {}
variable "vpc_id" {}
resource "aws_sqs_queue" "jobs" {
  name = "${var.env}-jobs"
  tags = { vpc = var.vpc_id }
}
output "queue" { value = { urls = [aws_sqs_queue.jobs.url] } }"#,
    ),
    (
        "app",
        r#"variable "env" {}
variable "queue_url" {}
variable "size" {}
module "label" {
  source = "../label"
  env    = var.env
}
resource "aws_ssm_parameter" "settings" {
  name           = module.label.name
  type           = "String"
  insecure_value = "${var.queue_url} ${var.size}"
}"#,
    ),
];
const LABEL: &str = "variable \"env\" {}\noutput \"name\" { value = \"/${var.env}/app\" }";

/// The files that the page has in `language`, each under its path. `*` there stands for each unit, and
/// `prod` is a copy of `dev`.
fn documented_files(language: &str) -> Vec<(String, String)> {
    let blocks = include_str!("../../../docs/terragrunt.md")
        .split("```")
        .skip(1)
        .step_by(2);
    let mut files = Vec::new();
    for (fence, content) in blocks.map(|block| block.split_once('\n').unwrap()) {
        let Some(path) = fence
            .strip_prefix(language)
            .map(str::trim)
            .filter(|path| !path.is_empty())
        else {
            continue;
        };
        let units = if path.contains('*') {
            &MODULES[..]
        } else {
            &MODULES[..1]
        };
        for (unit, _) in units {
            let (path, content) = (path.replace('*', unit), content.replace("UNIT", unit));
            files.extend(path.strip_prefix("dev/").map(|rest| {
                (
                    format!("prod/{rest}"),
                    content.replace("\"dev\"", "\"prod\""),
                )
            }));
            files.push((path, content));
        }
    }
    files
}

#[test]
fn a_repository_moves_with_no_changes_and_can_move_back() {
    let moto = s3();
    let mut top = Stack::repository(&[])
        .with_own_cache()
        .with_env("AWS_ENDPOINT_URL", &moto.url)
        .with_env("AWS_EC2_METADATA_DISABLED", "true");
    top.env.extend(
        moto.credentials
            .iter()
            .map(|(name, value)| ((*name).to_owned(), value.into())),
    );
    let home = top.dir.with_file_name("home");
    let top = top
        .with_env("HOME", home)
        .with_env("TG_TF_PATH", "terraform")
        .with_env("TG_NON_INTERACTIVE", "true");
    for (name, module) in MODULES.into_iter().chain([("label", LABEL)]) {
        top.write(&format!("../modules/{name}/main.tf"), module);
    }
    for line in ["init", "add --all", "commit -m modules", "tag v1.2.0"] {
        top.git(&format!("-C ../modules {line}"));
    }

    let modules = format!("file://{}", top.dir.with_file_name("modules").display());
    let add = |language: &str| {
        let files = documented_files(language);
        for (path, content) in &files {
            top.write(
                path,
                content.replace("https://git.example.com/modules.git", &modules),
            );
        }
        files
            .iter()
            .flat_map(|(_, content)| content.lines())
            .filter(|line| !line.is_empty())
            .count()
    };
    let terragrunt = |line: &str| {
        Ran::of(
            top.command(tool("terragrunt/bin/terragrunt"))
                .args(line.split(' ')),
        )
    };

    let theirs = add("hcl");
    terragrunt("run --all --parallelism 2 apply").succeeds();
    let ours = add("toml");
    assert!(ours <= theirs, "{ours} lines for {theirs}");

    let planned = top
        .tfbox("plan --all --jobs 2 --detailed-exitcode --json")
        .succeeds()
        .never_says("\"warning\"");
    assert_eq!(planned.statuses().len(), 6);

    // Both tools' files ask for the same change, which tfbox makes.
    for file in ["prod/env.hcl", "prod/env.toml"] {
        top.write(file, top.read(file).replace("\"small\"", "\"large\""));
    }
    let applied = top
        .tfbox("apply --all --jobs 2 --include prod --auto-approve --json")
        .succeeds();
    assert_eq!(
        applied.statuses(),
        [
            "prod/vpc unchanged",
            "prod/queue unchanged",
            "prod/app applied"
        ]
    );
    terragrunt("run --all --parallelism 2 --working-dir prod -- plan -detailed-exitcode")
        .succeeds();
}
