//! `notify` steps under the controller.

use super::policy::bounded;
use crate::support::flux::*;
use crate::support::web::WebServer;
use crate::support::*;

#[test]
fn each_plan_apply_and_drift_check_is_told_once() {
    let chat = WebServer::scripted();
    let farm = bounded(&chat.webhook(""));
    let source = Source::new(DB);
    let told = || {
        Vec::from_iter(
            chat.take_notices()
                .iter()
                .map(|it| it.split_once(' ').unwrap().1.to_owned()),
        )
    };

    let pod = farm.pod();
    let round = pod.set_up(&farm, &source).unwrap();
    round.plan_and_save().unwrap();
    assert_eq!(told(), ["plan planned"]);
    round.load_and_apply().unwrap();
    round.outputs();
    assert_eq!(told(), ["apply applied"]);
    round.plan_to("tfdrift").unwrap();
    round.clean_up();
    assert_eq!(told(), ["drift unchanged"]);

    // With the backend disabled, only the call that follows tells a drift check from a plan.
    let own = source.backend_text(&farm);
    let round = pod
        .set_up(&farm, &source.file("own.tf", own).without_backend())
        .unwrap();
    round.plan_and_save().unwrap();
    round.plan_to("tfdrift").unwrap();
    round.clean_up();
    assert_eq!(told(), ["plan unchanged", "drift unchanged"]);
}
