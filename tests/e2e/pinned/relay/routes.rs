//! When the relay is used, and what is done if its schemas do not suffice.

use crate::support::http_backend::HttpBackend;
use crate::support::policy::requesting;
use crate::support::relay::*;
use crate::support::resources::rest_api::RestApi;
use crate::support::{servers, *};

#[test]
fn in_doubt_the_cli_runs_the_providers_and_doctor_says_why() {
    let stack = Stack::new(PET, "").watched();
    stack
        .tfbox("plan --verbose")
        .succeeds()
        .says("The relay runs hashicorp/random.");
    stack.tfbox("doctor").succeeds().says("behind its relay");
    assert_eq!(stack.calls(), "init plan* show*");

    let mut stack = stack;
    for (name, value) in [
        ("TFBOX_RELAY", "0"),
        ("TFBOX_RELAY", "Off"),
        ("TF_LOG", "error"),
        ("TF_X_NEW_TYPES", "1"),
    ] {
        stack = stack.with_env(name, value);
        stack.tfbox("plan").succeeds();
        stack
            .tfbox("doctor")
            .succeeds()
            .says("the CLI runs them")
            .says(name);
        assert_eq!(stack.calls(), "init plan show", "{name}");
        stack.env.remove(name);
    }

    stack.write(
        "main.tf",
        "terraform {\n  backend \"remote\" { hostname = \"localhost\" }\n}\n",
    );
    stack
        .tfbox("doctor")
        .says("the `remote` backend may run the CLI elsewhere");
}

#[test]
fn providers_get_what_a_wrapper_sets_for_the_cli() {
    let api = RestApi::start();
    let module = requesting(&api.url);
    let stack = Stack::new(&module, "")
        .with_env("REST_API_BEARER", "ambient")
        .watched();
    let wrapper =
        stack
            .read("../watching/terraform")
            .replacen('\n', "\nexport REST_API_BEARER=wrapped\n", 1);
    stack
        .write("../watching/terraform", wrapper)
        .apply()
        .succeeds();
    assert_eq!(stack.calls(), "init plan* show* apply*");
    assert_eq!(api.held().authorization, "Bearer wrapped");
}

#[test]
fn a_small_provider_is_asked_for_its_schemas_and_never_left_running_beside_itself() {
    let stack = Stack::new(PET, "").with_own_cache().watched();
    let pet_schemas = || {
        let files = stack
            .dir
            .join("../cache/providers/schemas")
            .read_dir()
            .unwrap();
        Vec::from_iter(
            files
                .map(|file| file.unwrap().path())
                .filter(|path| path.extension().is_none()),
        )
    };
    stack.apply().succeeds();
    let own = pet_schemas().remove(0);
    stack
        .write("more.tf", "resource \"time_static\" \"it\" {}\n")
        .apply()
        .succeeds();

    // The cache now says something else than the provider does.
    let other = pet_schemas().into_iter().find(|path| *path != own).unwrap();
    std::fs::copy(other, &own).unwrap();
    stack.calls();
    stack.tfbox("tf -- plan -detailed-exitcode").succeeds();
    stack.tfbox("plan --destroy").succeeds().says("2 to delete");
    assert_eq!(stack.calls(), "init* plan* init* plan show* show*");
}

#[test]
fn no_provider_is_asked_to_change_anything_during_a_plan() {
    let stack = Stack::new(PET, "").watched();
    // Before it plans, this CLI makes a call of its own.
    let client = "import json, os, socket, struct\n\
        address = next(iter(json.loads(os.environ['TF_REATTACH_PROVIDERS']).values()))['Addr']['String']\n\
        def frame(kind, flags, stream, body): return struct.pack('>I', len(body))[1:] + struct.pack('>BBI', kind, flags, stream) + body\n\
        fields = {':method': 'POST', ':scheme': 'http', ':authority': 'a', ':path': '/tfplugin5.Provider/ApplyResourceChange'}\n\
        head = b''.join(bytes([0, len(k)]) + k.encode() + bytes([len(v)]) + v.encode() for k, v in fields.items())\n\
        relay = socket.socket(socket.AF_UNIX); relay.connect(address); replies = relay.makefile('rb')\n\
        relay.sendall(b'PRI * HTTP/2.0\\r\\n\\r\\nSM\\r\\n\\r\\n' + frame(4, 0, 0, b'') + frame(1, 5, 1, head))\n\
        while (start := replies.read(9))[3] != 1: replies.read(int.from_bytes(start[:3]))\n";
    let python = tool("servers/bin/python3");
    let call = format!("\ncase $1 in plan | apply) {python:?} ../client.py ;; esac\n");
    let wrapper = stack.read("../watching/terraform").replacen('\n', &call, 1);
    stack
        .write("../client.py", client)
        .write("../watching/terraform", wrapper);

    let refusal = "the relay has refused `ApplyResourceChange`";
    stack.tfbox("plan --out ../p").says(refusal);
    stack.tfbox("drift").says(refusal);
    stack.tfbox("apply ../p").never_says(refusal);
}

#[test]
fn a_provider_in_development_is_the_one_that_runs() {
    let stack = Stack::new(PET, "");
    stack.tfbox("plan").succeeds();
    let program = "../built/terraform-provider-random";
    stack
        .write(program, "#!/bin/sh\necho being developed\n")
        .make_executable(program);
    let overrides = format!(
        "{{\n  dev_overrides {{ \"hashicorp/random\" = {:?} }}\n",
        stack.dir.with_file_name("built")
    );
    stack.write(
        "../cli.tfrc",
        stack.read("../cli.tfrc").replacen("{\n", &overrides, 1),
    );
    stack.tfbox("plan").exits(1).says("being developed");
    stack.tfbox("doctor").says("`dev_overrides`");
}

#[test]
fn a_type_that_only_a_remote_state_has_is_planned_saved_and_deleted() {
    let (moto, backend) = (servers::s3(), HttpBackend::start());
    let provider = "provider \"aws\" { region = \"eu-west-1\" }\n";
    let module =
        format!("{provider}resource \"aws_cloudwatch_log_group\" \"it\" {{ name = \"it\" }}\n");
    let stack = Stack::new(&module, &backend.table())
        .with_aws(&moto)
        .watched();
    stack.apply().succeeds();
    stack.calls();

    stack
        .write("main.tf", provider)
        .tfbox("plan --out ../p")
        .succeeds()
        .says("1 to delete");
    assert_eq!(stack.calls(), "init* state* plan* show*");
    stack.tfbox("apply ../p").succeeds().says("1 deleted");
    assert!(!backend.stored().state.contains("aws_cloudwatch_log_group"));
}

#[test]
fn a_mistake_in_the_module_is_reported_once_and_as_the_cli_would() {
    let module = "provider \"aws\" { region = \"eu-west-1\" }\nresource \"aws_vpk\" \"it\" {}\n";
    let stack = Stack::new(module, "").with_env("AWS_EC2_METADATA_DISABLED", "true");
    let failed = stack
        .tfbox("plan")
        .fails("Invalid resource type")
        .says("Did you mean \"aws_vpc\"?");
    assert_eq!(failed.text().matches("Did you mean").count(), 1);
}

#[test]
fn a_command_of_the_users_gets_whole_schemas() {
    let stack = Stack::new("provider \"aws\" {}\n", "").watched();
    stack
        .tfbox("tf -- providers schema -json")
        .succeeds()
        .says("\"aws_sqs_queue\"");
    assert_eq!(stack.calls(), "init providers*");
}
