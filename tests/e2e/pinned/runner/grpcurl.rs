//! A reconciliation by a client that shares nothing with the server: Go's gRPC and TLS, with
//! definitions of its own.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::flux::*;
use crate::support::*;

#[test]
fn grpcurl_drives_a_whole_reconciliation() {
    let farm = Farm::new();
    let (pod, namespace) = (farm.pod(), &farm.namespace);
    let run = |rpc: &str, request: Value| {
        let mut command = farm.scratch.command(tool("peers/bin/grpcurl"));
        command.args([
            "-cacert",
            "ca.crt",
            "-cert",
            "tls.crt",
            "-key",
            "tls.key",
            "-servername",
            &farm.host(),
        ]);
        command
            .arg("-import-path")
            .arg(checkout().join("tests/fixtures"))
            .args(["-proto", "runner.proto"]);
        Ran::of(command.args([
            "-d",
            &request.to_string(),
            &format!("127.0.0.1:{}", pod.port),
            &format!("runner.Runner/{rpc}"),
        ]))
    };
    let call = |rpc, request| run(rpc, request).succeeds().json();
    let source = Source::new(&format!("{DB}{}", echo("crop")))
        .spec(json!({ "vars": [{ "name": "crop", "value": "pear" }] }));

    let made = call(
        "UploadAndExtract",
        json!({ "namespace": namespace, "name": NAME, "tarGz": STANDARD.encode(source.archive()) }),
    );
    let (dir, instance) = (&made["workingDir"], json!({ "tfInstance": "r-1" }));
    call(
        "WriteBackendConfig",
        json!({ "dirPath": dir, "backendConfig": STANDARD.encode(source.backend_text(&farm)) }),
    );
    let cli = call("LookPath", json!({ "files": ["terraform", "tofu"] }))["execPath"].take();
    let resource = STANDARD.encode(source.resource(&farm));
    assert_eq!(
        call(
            "NewTerraform",
            json!({ "workingDir": dir, "execPath": cli, "terraform": resource, "instanceID": "r-1" })
        )["id"],
        "r-1"
    );
    call(
        "SetEnv",
        json!({ "tfInstance": "r-1", "envs": { "DISABLE_TF_LOGS": "1" } }),
    );
    call("GenerateVarsForTF", json!({ "workingDir": dir }));
    call("GenerateTemplate", json!({ "workingDir": dir }));
    call(
        "Init",
        json!({ "tfInstance": "r-1", "upgrade": true, "forceCopy": true }),
    );
    call("SelectWorkspace", instance.clone());

    let plan = json!({ "tfInstance": "r-1", "out": "tfplan", "refresh": true, "sourceRefRootDir": made["tmpDir"] });
    farm.hold_lock("11aa-22bb");
    run("Plan", plan.clone())
        .says("Code: Internal")
        .says("runner.PlanReply")
        .says("\"stateLockIdentifier\": \"11aa-22bb\"");
    assert_eq!(
        call("ForceUnlock", json!({ "lockIdentifier": "11aa-22bb" }))["success"],
        true
    );
    assert_eq!(
        call("Plan", plan),
        json!({ "drifted": true, "message": "ok", "planCreated": true })
    );
    call(
        "SaveTFPlan",
        json!({ "tfInstance": "r-1", "name": NAME, "namespace": namespace, "uuid": UID, "revision": REVISION }),
    );
    call(
        "LoadTFPlan",
        json!({ "tfInstance": "r-1", "name": NAME, "namespace": namespace, "pendingPlan": Version::New.plan_id() }),
    );
    call(
        "Apply",
        json!({ "tfInstance": "r-1", "dirOrPlan": "tfplan" }),
    );
    assert_eq!(
        call("GetInventory", instance.clone())["inventories"][0]["name"],
        "db"
    );
    assert_eq!(
        call("Output", instance)["outputs"]["crop"]["value"],
        STANDARD.encode("\"pear\"")
    );
    let write = json!({ "namespace": namespace, "name": NAME, "secretName": "harvest", "uuid": UID, "data": { "crop": STANDARD.encode("pear") } });
    assert_eq!(call("WriteOutputs", write)["changed"], true);
    assert_eq!(
        call(
            "GetOutputs",
            json!({ "namespace": namespace, "secretName": "harvest" })
        )["outputs"]["crop"],
        "pear"
    );
    call(
        "FinalizeSecrets",
        json!({ "namespace": namespace, "name": NAME, "workspace": "default", "hasSpecifiedOutputSecret": true, "outputSecretName": "harvest" }),
    );
    call("CleanupDir", json!({ "tmpDir": made["tmpDir"] }));
    assert!(farm.resources() == ["db"] && farm.get("secrets/harvest").is_none());
}
