//! Stored plans, in the layout of upstream's runner.

use serde_json::json;
use tonic::Code;

use crate::support::flux::*;
use crate::support::*;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use sha2::{Digest, Sha256};

const BASE: &str = "tfplan-default-orchard";

fn key(name: &str) -> String {
    format!("infra.contrib.fluxcd.io/{name}")
}

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes)
        .iter()
        .map(|it| format!("{it:02x}"))
        .collect()
}

/// Bytes that do not compress.
fn noise(length: usize) -> Vec<u8> {
    (0_u32..)
        .flat_map(|it| Sha256::digest(it.to_le_bytes()))
        .take(length)
        .collect()
}

fn save<'a>(pod: &'a Pod, farm: &'a Farm, source: &Source, plan: &[u8]) -> Answer<Round<'a>> {
    let round = pod.instance(farm, source)?;
    std::fs::write(round.path("tfplan"), plan).unwrap();
    round.save(REVISION).map(|_| round)
}

fn load(pod: &Pod, farm: &Farm, source: &Source) -> Answer<Vec<u8>> {
    let round = pod.instance(farm, source)?;
    let loaded = round.load(source.version.plan_id());
    assert_eq!(round.path("tfplan").exists(), loaded.is_ok());
    loaded.map(|_| std::fs::read(round.path("tfplan")).unwrap())
}

fn metadata(farm: &Farm, secret: &str) -> Value {
    farm.get(&format!("secrets/{secret}")).unwrap()["metadata"].take()
}

#[test]
fn the_id_is_the_one_that_the_controller_works_out() {
    let farm = Farm::new();
    let pod = farm.pod();
    let long = format!("release/{}", "9".repeat(56));
    for (version, revision, id) in [
        (
            Version::New,
            "trunk@sha1:9f8e7d6c5b4a39281706",
            "plan-trunk-9f8e7d6c5b",
        ),
        (Version::New, "v2@sha256:c0ffee42", "plan-v2-c0ffee42"),
        (
            Version::New,
            "trunk/9f8e7d6c5b4a39281706",
            "plan-trunk-9f8e7d6c5b",
        ),
        (
            Version::New,
            "fix/rows@sha1:9f8e7d6c5b4a",
            "plan-fix/rows-9f8e7d6c5b",
        ),
        (Version::New, "sha256:0a1b2c3d", "plan-sha256:0a1"),
        (
            Version::Old,
            "fix/rows/9f8e7d6c5b4a",
            "plan-fix-rows/9f8e7d6c5b4a",
        ),
        (
            Version::Old,
            &long,
            &format!("plan-{}", long.replace('/', "-")),
        ),
    ] {
        let round = save(&pod, &farm, &Source::new("").by(version), b"a").unwrap();
        round.save(revision).unwrap();
        assert_eq!(metadata(&farm, BASE)["annotations"]["savedPlan"], id);
        round.load(id).unwrap();
    }
    save(&pod, &farm, &Source::new(""), b"a")
        .unwrap()
        .save("trunk@9f8e")
        .fails(Code::Unknown, "has no `:`");
}

#[test]
fn each_version_gets_its_own_layout_and_reads_the_others() {
    let farm = Farm::new();
    let (pod, source) = (farm.pod(), Source::new(""));
    let owners = |version: &str| json!([{ "apiVersion": key(version), "kind": "Terraform", "name": NAME, "uid": UID }]);
    save(&pod, &farm, &source, b"orchard plan").unwrap();
    assert_eq!(farm.names("secrets", "tfplan"), [BASE]);
    assert_eq!(farm.unzipped(&[BASE]), b"orchard plan");
    assert_eq!(
        farm.get(&format!("secrets/{BASE}")).unwrap()["type"],
        "Opaque"
    );
    let stored = metadata(&farm, BASE);
    assert_eq!(
        stored["labels"],
        json!({ key("plan-name"): NAME, key("plan-workspace"): "default" })
    );
    let annotations = json!({
        "encoding": "gzip", "savedPlan": "plan-trunk-9f8e7d6c5b",
        key("plan-full-name"): NAME, key("plan-full-workspace"): "default",
        key("plan-hash"): "08cc758141c6be85069292aa25b1cd7819f2102142eecfc7eabd41f1ae273da5",
    });
    assert_eq!(
        (&stored["annotations"], &stored["ownerReferences"]),
        (&annotations, &owners("v1alpha2"))
    );

    save(&pod, &farm, &source.clone().by(Version::Old), b"old plan").unwrap();
    let stored = metadata(&farm, BASE);
    assert_eq!(
        stored["annotations"],
        json!({ "encoding": "gzip", "savedPlan": Version::Old.plan_id() })
    );
    assert_eq!(
        (&stored["labels"], &stored["ownerReferences"]),
        (&Value::Null, &owners("v1alpha1"))
    );
    assert_eq!(
        load(&pod, &farm, &source.spec(json!({ "force": true }))).unwrap(),
        b"old plan"
    );
}

#[test]
fn stored_plans_of_every_release_still_load() {
    let farm = Farm::new();
    let pod = farm.pod();
    let frozen =
        std::fs::read_to_string(checkout().join("tests/formats/plan-secrets.json")).unwrap();
    let frozen: Value = frozen.parse().unwrap();
    for (name, version) in [
        ("old", Version::Old),
        ("whole", Version::New),
        ("chunked", Version::New),
    ] {
        frozen[name]
            .as_array()
            .unwrap()
            .iter()
            .for_each(|it| drop(farm.create("secrets", it)));
        assert_eq!(
            load(&pod, &farm, &Source::new("").named(name).by(version)).unwrap(),
            b"orchard plan"
        );
    }
}

#[test]
fn long_names_make_valid_labels_and_stay_apart() {
    let farm = Farm::new();
    let pod = farm.pod();
    let wide = Source::new("").spec(json!({ "workspace": "w".repeat(64) }));
    save(&pod, &farm, &wide, b"wide").unwrap();
    let stored = metadata(&farm, &format!("tfplan-{}-orchard", "w".repeat(64)));
    assert_eq!(
        stored["labels"][key("plan-workspace")],
        format!("{}-54b74fa3b7513170", "w".repeat(46))
    );
    assert_eq!(
        stored["annotations"][key("plan-full-workspace")],
        "w".repeat(64)
    );
    assert_eq!(load(&pod, &farm, &wide).unwrap(), b"wide");

    let twins = ["a", "b"].map(|it| Source::new("").named(&format!("{}{it}", "n".repeat(79))));
    for twin in &twins {
        let round = save(&pod, &farm, twin, twin.name.as_bytes()).unwrap();
        round
            .write_data(&twin.name, &[("own", &twin.name)], &[])
            .unwrap();
    }
    for twin in &twins {
        assert_eq!(load(&pod, &farm, twin).unwrap(), twin.name.as_bytes());
        assert_eq!(farm.data(&twin.name)["own"], twin.name.as_bytes());
        pod.finalize(&farm, twin, &twin.name).unwrap();
    }
}

#[test]
fn a_plan_over_a_mebibyte_is_cut_into_chunks() {
    let (farm, source, plan) = (Farm::new(), Source::new(""), noise(5 << 19));
    save(&farm.pod(), &farm, &source, &plan).unwrap();
    let names = farm.names("secrets", "tfplan");
    assert_eq!(names, ["0", "1", "2"].map(|it| format!("{BASE}-{it}")));
    for (index, name) in names.iter().enumerate() {
        let (chunk, notes) = (
            &farm.data(name)["tfplan"],
            metadata(&farm, name)["annotations"].take(),
        );
        assert!(chunk.len() <= 1 << 20);
        assert_eq!(
            [&notes[key("plan-chunk")], &notes[key("plan-hash")]],
            [&json!(index.to_string()), &json!(sha256(chunk))]
        );
    }
    assert!(farm.unzipped(&names) == plan && load(&farm.pod(), &farm, &source).unwrap() == plan);
}

#[test]
fn a_large_plan_is_applied_and_a_smaller_one_leaves_none_of_it() {
    // A plan carries its configuration, comments and all.
    let padding = format!("# {}", STANDARD.encode(noise(13 << 18)));
    let (farm, source) = (Farm::new(), Source::new(DB).file("padding.tf", padding));
    farm.pod()
        .set_up(&farm, &source)
        .unwrap()
        .plan_and_save()
        .unwrap();
    assert_eq!(farm.names("secrets", "tfplan").len(), 4);
    let pod = farm.pod();
    pod.set_up(&farm, &source)
        .unwrap()
        .load_and_apply()
        .unwrap();
    assert_eq!(farm.resources(), ["db"]);
    pod.set_up(&farm, &Source::new(DB))
        .unwrap()
        .plan_and_save()
        .unwrap();
    assert_eq!(farm.names("secrets", "tfplan"), [BASE]);
}

#[test]
fn a_damaged_plan_is_refused() {
    let (farm, source, plan) = (Farm::new(), Source::new(""), noise(5 << 19));
    let pod = farm.pod();
    let [middle, last] = [1, 2].map(|it| format!("secrets/{BASE}-{it}"));
    let replace = |it: &mut Value| it["data"]["tfplan"] = STANDARD.encode(&plan[..1 << 20]).into();
    let note = |name, value: &str| {
        farm.edit(&middle, |it| {
            it["metadata"]["annotations"][key(name)] = value.into()
        })
    };
    let damages: [(&dyn Fn(), _); 6] = [
        (&|| farm.edit(&middle, replace), "does not match its hash"),
        (
            &|| [farm.edit(&middle, replace), note("plan-hash", "")][0],
            "is damaged",
        ),
        (
            &|| farm.delete(&middle),
            "missing chunk 1 for terraform orchard",
        ),
        (&|| farm.delete(&last), "is damaged"),
        (&|| note("plan-chunk", "0"), "another chunk has its index"),
        (
            &|| farm.edit(&middle, |it| it["data"] = json!({})),
            "it has no `tfplan`",
        ),
    ];
    for (damage, text) in damages {
        save(&pod, &farm, &source, &plan).unwrap();
        damage();
        load(&pod, &farm, &source).fails(Code::Unknown, text);
    }
    save(&pod, &farm, &source, b"small").unwrap();
    farm.edit(&format!("secrets/{BASE}"), |it| {
        it["metadata"]["annotations"][key("plan-hash")] = "00".into()
    });
    load(&pod, &farm, &source).fails(Code::Unknown, "does not match its hash");

    save(&pod, &farm, &source, b"no plan at all").unwrap();
    pod.set_up(&farm, &Source::new(DB))
        .unwrap()
        .load_and_apply()
        .fails(Code::Unknown, "exit status 1");
}

#[test]
fn only_the_pending_plan_is_loaded() {
    let farm = Farm::new();
    let pod = farm.pod();
    for (version, absent, other) in [
        (
            Version::Old,
            "error getting plan secret: secrets \"tfplan-default-orchard\" not found",
            "are not matched: plan-b != plan-a",
        ),
        (
            Version::New,
            "no plan secrets found for plan plan-b",
            "pending plan plan-b does not match secret tfplan-default-orchard (plan-a)",
        ),
    ] {
        let source = Source::new(DB).by(version);
        let round = pod.set_up(&farm, &source).unwrap();
        round.load("plan-b").fails(Code::Unknown, absent);
        round.plan_to("tfplan").unwrap();
        round.save("a").unwrap();
        round.load("plan-b").fails(Code::Unknown, other);
        pod.call("Apply", round.apply_request("tfplan"))
            .fails(Code::Unknown, "no plan `tfplan` was made or loaded");
        let round = pod.instance(&farm, &source).unwrap();
        assert!(round.load("plan-b").is_err() && !round.path("tfplan").exists());
        pod.finalize(&farm, &source, "").unwrap();
    }
}

#[test]
fn what_belongs_to_something_else_is_left_alone() {
    let (farm, source) = (Farm::new(), Source::new(""));
    let (pod, neighbour) = (farm.pod(), Source::new("").named("orchard-1"));
    save(&pod, &farm, &source, b"earlier").unwrap();
    save(&pod, &farm, &neighbour, b"theirs").unwrap();
    let refused = "error recording plan status: the Secret `tfplan-default-orchard-1` belongs to something else";
    save(&pod, &farm, &source, &noise(3 << 19)).fails(Code::Unknown, refused);
    assert_eq!(load(&pod, &farm, &source).unwrap(), b"earlier");
    assert_eq!(load(&pod, &farm, &neighbour).unwrap(), b"theirs");

    let owned = |name: &str| {
        let owner = json!({ "apiVersion": "v1", "kind": "Pod", "name": "other", "uid": UID });
        let metadata = json!({ "name": name, "ownerReferences": [owner] });
        farm.create(
            "secrets",
            &json!({ "metadata": metadata, "stringData": { "own": "1" } }),
        );
    };
    owned("tfplan-default-plain");
    owned("harvest");
    for version in Version::BOTH {
        let plain = Source::new("").named("plain").by(version);
        save(&pod, &farm, &plain, b"a").fails(Code::Unknown, "belongs to something else");
        assert_eq!(
            pod.finalize(&farm, &plain, "").unwrap_err().code(),
            Code::NotFound
        );
    }
    pod.finalize(&farm, &source, "harvest")
        .fails(Code::Unknown, "belongs to something else");
    assert!(
        farm.data("harvest").contains_key("own")
            && farm.data("tfplan-default-plain").contains_key("own")
    );
}

#[test]
fn a_plan_that_a_backup_has_restored_with_no_owner_is_loaded_and_replaced() {
    let (farm, source) = (Farm::new(), Source::new(""));
    let pod = farm.pod();
    save(&pod, &farm, &source, b"restored").unwrap();
    farm.edit(&format!("secrets/{BASE}"), |it| {
        it["metadata"]["ownerReferences"] = Value::Null
    });
    assert_eq!(load(&pod, &farm, &source).unwrap(), b"restored");
    save(&pod, &farm, &source, b"new").unwrap();

    let stored = metadata(&farm, BASE);
    assert_eq!(stored["ownerReferences"][0]["uid"], UID);
    let manager = concat!("tfbox/", env!("CARGO_PKG_VERSION"));
    assert_eq!(stored["managedFields"][0]["manager"], manager);
}
