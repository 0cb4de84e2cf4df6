//! Each of a run's programs reaches the servers that the policy allows, and no others.

use rustix::process::Signal;

use crate::support::archive::Archive;
use crate::support::background::{HeldApply, SLOW};
use crate::support::clis::{ALL, NEWEST};
use crate::support::embedded::{apply, embedded};
use crate::support::http_backend::HttpBackend;
use crate::support::policy::*;
use crate::support::relay::{descendants_with, end_of};
use crate::support::resources::rest_api::RestApi;
use crate::support::web::{WebServer, reply};
use crate::support::{servers, *};

const PROVIDERS: &str = "[sources]\nproviders = [\"hashicorp/*\"]\n";

/// Applies as this user, and as `nobody` where no user namespace can be made.
const USERS: [fn(&Stack) -> Ran; 2] = [Stack::fenced_apply, |stack| {
    let mut command = stack.command(tool("servers/bin/bwrap"));
    command.args(
        "--dev-bind / / --unshare-user --disable-userns --uid 65534 --gid 65534 --cap-drop ALL"
            .split(' '),
    );
    command.args([
        "sh",
        "-c",
        "! unshare --user true 2>/dev/null && exec \"$@\"",
        "-",
        env!("CARGO_BIN_EXE_tfbox"),
    ]);
    Ran::of(command.args("--policy ../policy.toml apply --auto-approve".split(' ')))
}];

/// `prepare` gives a stack, its policy, and a test of whether the server has been reached. The apply must
/// fail until the line that it names is added.
fn is_refused_until_allowed<R: Fn() -> bool>(prepare: impl Fn() -> (Stack, String, R)) {
    for apply in USERS {
        let (stack, policy, is_reached) = prepare();
        let stack = stack.with_policy(&policy);
        let remedy = apply(&stack)
            .fails("the policy does not allow a connection to 127.0.0.1:")
            .remedy();
        assert!(
            !is_reached() && remedy.starts_with("[network]\nallow = [\"*:*\", \"127.0.0.1:"),
            "{remedy}"
        );

        // A create that failed counts as one that may have been made.
        if stack.has("../kept") {
            stack.remove("../kept");
        }
        apply(stack.set_policy(&format!("{policy}{remedy}")))
            .succeeds()
            .never_says("does not allow");
        assert!(is_reached());
    }
}

/// A policy that lets a stack choose any `http` backend, or only `backend`.
fn backend_policy(backend: Option<&HttpBackend>) -> String {
    let address = backend.map_or("**", |backend| &backend.url);
    format!(
        "[backends.http]\naddress = {address:?}\nlock_address = \"**\"\nunlock_address = \"**\"\nusername = \"*\"\nretry_max = \"*\"\n"
    )
}

#[test]
fn by_a_provider() {
    for relay in ["1", "0"] {
        is_refused_until_allowed(|| {
            let api = RestApi::start();
            let stack = Stack::new(&requesting(&api.url), "").with_env("TFBOX_RELAY", relay);
            (stack, PROVIDERS.to_owned(), move || {
                !api.held().objects.is_empty()
            })
        });
    }
}

#[test]
fn by_a_provisioner() {
    is_refused_until_allowed(|| {
        let server = WebServer::scripted();
        let stack = Stack::new(&running_python(&server.url), "");
        stack.write(
            "script.py",
            "import sys, urllib.request\nurllib.request.urlopen(sys.argv[1]).read()",
        );
        (stack, with_python(), move || !server.take().is_empty())
    });
}

#[test]
fn by_a_modules_download() {
    is_refused_until_allowed(|| {
        let archive = Archive::new().file("main.tf", DB).bytes();
        let server = WebServer::start(move |_| reply(200, "", &archive));
        let module = format!("module \"m\" {{ source = \"{}/m.tar.gz\" }}\n", server.url);
        let policy = "[sources]\nmodules = [\"**\"]\n".to_owned();
        (Stack::new(&module, ""), policy, move || {
            !server.take().is_empty()
        })
    });
}

#[test]
fn by_a_backend_that_the_stack_chooses() {
    is_refused_until_allowed(|| {
        let backend = HttpBackend::start();
        let stack = Stack::new(DB, &backend.table());
        (stack, backend_policy(None), move || {
            !backend.stored().state.is_empty()
        })
    });
}

#[test]
fn a_backend_that_the_policy_spells_out_is_for_the_cli_alone() {
    for cli in ALL {
        let backend = HttpBackend::start();
        let policy = format!(
            "{}{PROVIDERS}{}[network]\nallow = []\n",
            backend_policy(Some(&backend)),
            with_python()
        );
        let stack = cli.stack(DB, &backend.table()).with_policy(&policy);
        stack.fenced_apply().succeeds();
        assert!(backend.stored().state.contains("terraform_data"));

        stack.write(
            "script.py",
            "import sys, urllib.request\nurllib.request.urlopen(sys.argv[1])",
        );
        for module in [running_python(&backend.url), requesting(&backend.url)] {
            stack
                .write("main.tf", module)
                .fenced_apply()
                .fails("does not allow a connection");
        }
    }
}

#[test]
fn a_policy_can_spell_out_an_endpoint_inside_an_object() {
    let moto = servers::s3();
    let settings =
        "bucket = \"state\"\nkey = \"k\"\nregion = \"us-east-1\"\nuse_path_style = true\n";
    let pinned = format!("s3 = {0:?}, sts = {0:?}", moto.url);
    let policy = format!(
        "cli.inherit = [\"AWS_*\"]\nnetwork.allow = []\n[backends.s3]\n{settings}endpoints = {{ {pinned} }}\n"
    );
    let stack = Stack::new("", "").with_policy(&policy).with_aws(&moto);
    let plan = |endpoints: &str| {
        let module = format!("terraform {{\n backend \"s3\" {{\n{settings}{endpoints}\n}}\n}}\n");
        stack.write("main.tf", module).fenced("plan")
    };

    plan("").fails("without `endpoints.s3`");
    plan(&format!(
        "endpoints = {{ {pinned}, iam = \"http://127.0.0.1:9\" }}"
    ))
    .fails("`endpoints.iam = \"http://127.0.0.1:9\"`");
    plan(&format!("endpoints = {{ {pinned} }}")).succeeds();
}

#[test]
fn a_backend_need_not_speak_http() {
    let postgres = servers::postgres();
    for cli in NEWEST {
        let policy = postgres.configuration_for(cli.name).replace(
            "[backend]\ntype = \"pg\"\nconfig = { ",
            "[[step]]\nname = \"state\"\nuse = \"builtin:backend\"\n\
             allow = { secrets = [\"connection\"], backend = { type = \"pg\", keys = [\"schema_name\", \"conn_str\"] } }\n\
             [step.config]\ntype = \"pg\"\nconfig = { ",
        );
        let stack = cli.stack(DB, "").with_policy(&policy);
        let remedy = stack.fenced_apply().exits(1).remedy();
        stack
            .set_policy(&format!("{policy}{remedy}"))
            .fenced_apply()
            .succeeds();
        stack.fenced("plan --detailed-exitcode").succeeds();
    }
}

#[test]
fn a_refusal_is_audited_and_fails_no_run_by_itself() {
    let server = WebServer::scripted();
    let address = server.url.trim_start_matches("http://");
    let attempt = format!(
        "bash -c 'echo >/dev/tcp/{}; echo >/dev/tcp/{0}'; true",
        address.replace(':', "/")
    );
    let stack = Stack::new(&running(&attempt), "").with_policy(LOCAL_EXEC);
    let events = stack
        .fenced("apply --auto-approve --json")
        .succeeds()
        .events();
    let audits: Vec<_> = events
        .iter()
        .filter(|event| event["grant"] == "network")
        .collect();
    assert!(
        matches!(audits[..], [audit] if audit["target"] == address && audit["allowed"] == false),
        "{audits:?}"
    );
    assert!(server.take().is_empty());
}

#[test]
fn a_computed_remote_state_is_bounded_by_the_network() {
    let backend = HttpBackend::start();
    Stack::new("output \"it\" { value = \"theirs\" }\n", &backend.table())
        .apply()
        .succeeds();
    let module = format!(
        "locals {{ config = {{ address = {:?}, retry_max = 0 }} }}\n\
         data \"terraform_remote_state\" \"it\" {{\n  backend = \"http\"\n  config = local.config\n}}\n\
         output \"it\" {{ value = data.terraform_remote_state.it.outputs.it }}\n",
        backend.url
    );
    let stack = Stack::new(&module, "").with_policy("");
    let mut policy = stack.fenced("plan").refuses("this remote state's").remedy();
    policy += &stack
        .set_policy(&policy)
        .fenced("plan")
        .fails("does not allow a connection")
        .remedy();
    stack
        .set_policy(&policy)
        .fenced("plan")
        .succeeds()
        .says("theirs");
}

#[test]
fn the_cli_reaches_its_backend_after_tfbox_is_killed() {
    let backend = HttpBackend::start();
    let stack = Stack::new(SLOW, &backend.table())
        .with_policy(&format!("{}{LOCAL_EXEC}", backend_policy(Some(&backend))));
    let run =
        HeldApply::of(stack.tfbox_command("--policy ../policy.toml apply --auto-approve --json"));
    let [warden] = descendants_with(run.id(), "tfbox-warden")[..] else {
        panic!("the CLI has no warden");
    };
    let ended = end_of(warden);
    run.signal(Signal::KILL);
    ended();
    assert!(backend.stored().state.contains("\"db\"") && backend.stored().lock.is_none());
}

#[test]
fn a_program_with_no_helper_has_the_same_bounds() {
    let server = WebServer::scripted();
    let inner = async || {
        let runtime = tfbox::Runtime::new().unwrap();
        let applying = async |policy: &str| {
            let stack = tfbox::Stack::from_dir(".").policy(&tfbox::Policy::open(policy).unwrap());
            apply(&runtime, &stack.open().unwrap(), &Default::default()).await
        };
        let refused = applying("../policy.toml").await.unwrap_err();
        assert!(
            refused.help().unwrap().contains("`[network]`"),
            "{refused:?}"
        );
        applying("../wider.toml").await.unwrap();
    };
    let stack = || {
        let stack = Stack::new(&running_python(&server.url), "").with_policy(&with_python());
        stack.write(
            "script.py",
            "import sys, urllib.request\nurllib.request.urlopen(sys.argv[1]).read()",
        );
        stack.write("../wider.toml", with_python() + &allowing(&[&server.url]));
        stack
    };
    embedded(stack, inner, |_| assert_eq!(server.take().len(), 1));
}

#[test]
fn where_the_kernel_cannot_bound_the_network_the_policy_must_say_what_does() {
    // A process can have only one listener for its calls.
    let script = "import ctypes, os, struct, sys\nlibc = ctypes.CDLL(None)\n\
        allow = ctypes.create_string_buffer(struct.pack('HBBI', 6, 0, 0, 0x7fff0000))\nlibc.prctl(38, 1, 0, 0, 0)\n\
        call = {'x86_64': 317, 'aarch64': 277}[os.uname().machine]\n\
        os.set_inheritable(libc.syscall(call, 1, 8, struct.pack('HP', 1, ctypes.addressof(allow))), True)\nos.execv(sys.argv[1], sys.argv[1:])";
    let stack = Stack::new(DB, "").with_policy("");
    let tfbox = |line: &str| {
        let mut command = stack.command(tool("servers/bin/python3"));
        Ran::of(command.args([
            "-c",
            script,
            env!("CARGO_BIN_EXE_tfbox"),
            "--policy",
            "../policy.toml",
            line,
        ]))
    };
    tfbox("plan")
        .fails("the CLI's network bounded")
        .says("`unconfined = true` under `[network]`");
    tfbox("doctor").fails("runs under a policy are refused");
    stack.set_policy("network.unconfined = true");
    tfbox("plan").succeeds();
    tfbox("doctor")
        .succeeds()
        .says("leaves the CLI's network to something else");
    stack
        .set_policy("network = { unconfined = true, allow = [] }")
        .fenced("plan")
        .fails("cannot be enforced");
}
