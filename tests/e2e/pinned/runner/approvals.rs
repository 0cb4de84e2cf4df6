//! An approval binds to the plan that was shown.

use serde_json::json;
use tonic::Code;

use crate::support::flux::*;

const REFUSED: &str = "goes beyond the one that was approved as plan-trunk-9f8e7d6c5b";

fn sized(size: &str) -> Source {
    let module = "variable \"size\" {}\nresource \"terraform_data\" \"db\" { input = var.size }\n\
                  output \"size\" { value = terraform_data.db.output }";
    Source::new(module)
        .spec(json!({ "vars": [{ "name": "size", "value": size }], "storeReadablePlan": "human" }))
}

/// The same resource with the backend disabled, so that its plans have no file.
fn fileless(farm: &Farm, source: Source) -> Source {
    let own = source.backend_text(farm);
    source.file("own.tf", own).without_backend()
}

fn offer(farm: &Farm, source: &Source) {
    farm.pod()
        .set_up(farm, source)
        .unwrap()
        .plan_and_save()
        .unwrap();
}

#[test]
fn a_value_that_nobody_saw_waits_for_an_approval_of_its_own() {
    for has_file in [true, false] {
        let farm = Farm::new();
        let with = |size| {
            if has_file {
                sized(size)
            } else {
                fileless(&farm, sized(size))
            }
        };
        offer(&farm, &with("seen"));

        // A refusal does not make its plan the approved one.
        let pod = farm.pod();
        for _ in 0..2 {
            let status = pod.reconcile(&farm, &with("unseen").approved());
            let status = status.fails(Code::Internal, REFUSED);
            for text in [
                "another value to terraform_data.db, in `input`",
                "clear `approvePlan` or push a revision",
            ] {
                assert!(status.message().contains(text), "{status}");
            }
        }
        assert_eq!(farm.resources(), [""; 0]);
        let text = farm.readable_plan();
        assert!(text.starts_with("This plan will not be applied") && text.contains("\"unseen\""));

        offer(&farm, &with("unseen"));
        let round = pod.reconcile(&farm, &with("unseen").approved()).unwrap();
        assert_eq!(round.output("size"), "unseen");

        // The approval stays in the resource, where it does no harm and covers nothing more.
        pod.reconcile(&farm, &with("unseen").approved()).unwrap();
        pod.reconcile(&farm, &with("later").approved())
            .fails(Code::Internal, REFUSED);
    }
}

#[test]
fn a_plan_may_do_less_than_was_approved_and_never_more() {
    let farm = Farm::new();
    let with = |name: &str| {
        sized("a").file(
            "more.tf",
            format!("resource \"terraform_data\" {name:?} {{}}"),
        )
    };
    offer(&farm, &with("web"));
    let pod = farm.pod();
    pod.reconcile(&farm, &with("other").approved())
        .fails(Code::Internal, "it would also change terraform_data.other");
    pod.reconcile(&farm, &sized("a").approved()).unwrap();
    assert_eq!(farm.resources(), ["db"]);
}

#[test]
fn with_no_plan_stored_under_the_id_the_revision_is_approved() {
    let farm = Farm::new();
    let pod = farm.pod();
    let round = pod.set_up(&farm, &sized("a")).unwrap();
    round.plan_to("tfplan").unwrap();
    round.save("trunk/0123456789").unwrap();

    // Nobody has seen the first of these two plans, so it does not bind the second.
    let source = sized("b").file("n.tf", "output \"n\" { value = file(\"n\") }");
    let round = pod.set_up(&farm, &source.approved()).unwrap();
    for content in ["first", "second"] {
        std::fs::write(round.path("n"), content).unwrap();
        round.plan_and_save().unwrap();
    }
    round.load_and_apply().unwrap();
    assert_eq!([round.output("size"), round.output("n")], ["b", "second"]);
}

#[test]
fn a_new_revision_is_offered_whatever_was_approved_and_nothing_automatic_is_bound() {
    let farm = Farm::new();
    offer(&farm, &sized("a"));
    let pod = farm.pod();
    let round = pod.set_up(&farm, &sized("b").approved()).unwrap();
    round.plan_to("tfplan").unwrap();
    round.save("trunk/0123456789").unwrap();

    offer(&farm, &sized("a"));
    let automatic = sized("c").spec(json!({ "approvePlan": "auto" }));
    assert_eq!(
        pod.reconcile(&farm, &automatic).unwrap().output("size"),
        "c"
    );
    let forced = sized("d").approved().spec(json!({ "force": true }));
    assert_eq!(pod.reconcile(&farm, &forced).unwrap().output("size"), "d");
    let deleted = Source {
        is_deleted: true,
        ..sized("d").approved()
    };
    pod.reconcile(&farm, &deleted).unwrap();
    assert_eq!(farm.resources(), [""; 0]);
}

#[test]
fn an_older_controller_that_does_not_plan_again_is_bound_too() {
    for version in [Version::Old, Version::Middle] {
        let farm = Farm::new();
        let with = |size| {
            fileless(&farm, sized(size).by(version))
                .spec(json!({ "approvePlan": "plan-trunk-9f8e" }))
        };
        offer(&farm, &with("seen"));
        let pod = farm.pod();
        let applied = pod.set_up(&farm, &with("unseen")).unwrap().load_and_apply();
        assert!(applied.unwrap_err().message().contains(REFUSED));
        pod.set_up(&farm, &with("seen"))
            .unwrap()
            .load_and_apply()
            .unwrap();
        pod.finalize(&farm, &with("seen"), "").unwrap();
        assert_eq!(farm.names("secrets", "tfplan"), [""; 0]);
    }
}

#[test]
fn an_approved_plan_that_cannot_be_read_approves_nothing() {
    let farm = Farm::new();
    let pod = farm.pod();
    let round = pod.instance(&farm, &sized("a")).unwrap();
    std::fs::write(round.path("tfplan"), "of another CLI").unwrap();
    round.save(REVISION).unwrap();
    pod.reconcile(&farm, &sized("a").approved()).fails(
        Code::Internal,
        "cannot be compared with the one that was approved",
    );
}

#[test]
fn no_edit_of_the_resource_sets_the_approved_plan_aside() {
    let farm = Farm::new();
    let pod = farm.pod();
    offer(&farm, &sized("seen"));
    let elsewhere = sized("seen")
        .approved()
        .spec(json!({ "workspace": "blue" }));
    pod.reconcile(&farm, &elsewhere)
        .fails(Code::Internal, "that was for another workspace");
    pod.reconcile(&farm, &fileless(&farm, sized("unseen")).approved())
        .fails(Code::Internal, REFUSED);

    let only_planned = fileless(&farm, sized("seen")).spec(json!({ "planOnly": true }));
    offer(&farm, &only_planned);
    pod.reconcile(&farm, &fileless(&farm, sized("unseen")).approved())
        .fails(Code::Internal, REFUSED);

    let kept = sized("unseen")
        .approved()
        .spec(json!({ "destroyResourcesOnDeletion": false }));
    let deleted = Source {
        is_deleted: true,
        ..kept
    };
    pod.finalize(&farm, &deleted, "").unwrap();
    pod.reconcile(&farm, &deleted)
        .fails(Code::Internal, "the resource is being deleted");
    assert_eq!(farm.resources(), [""; 0]);
}
