//! How soon a new runner answers, and what it holds while idle. `cargo xtask bench` runs it, with
//! the tests' API server and controller.

#[expect(dead_code, unused_imports, reason = "the tests need the rest")]
#[path = "../tests/e2e/support/mod.rs"]
mod support;

use std::time::Instant;

use serde_json::json;
use support::flux::{Farm, Message, Pod, Source};

const ROUNDS: usize = 15;

fn main() {
    let farm = Farm::new();
    let source = Source::new(&format!("{}{}", support::DB, support::echo("v")))
        .spec(json!({ "vars": [{ "name": "v", "value": 1 }] }));
    let (mut starts, mut fresh, mut used) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let start = Instant::now();
        let pod = farm.pod();
        pod.call("LookPath", Message::of("terraform"))
            .expect("the runner answers");
        starts.push(start.elapsed());
        fresh.push(resident_kib(&pod));
        pod.reconcile(&farm, &source)
            .expect("the runner reconciles")
            .clean_up();
        used.push(resident_kib(&pod));
    }
    let start = median(starts);
    let [fresh, used] = [fresh, used].map(|it| median(it) as f64 / 1024.0);
    println!("\n| First answer | Idle | Idle after a reconciliation |\n|---|---|---|");
    println!("| {start:.0?} | {fresh:.1} MiB | {used:.1} MiB |");
    println!(
        "target: 0.3 {} Seconds until a new runner answers",
        start.as_secs_f64()
    );
    println!("target: 30 {fresh} MiB of a new runner, idle");
    println!("target: 30 {used} MiB of an idle runner after a reconciliation");
}

fn median<T: Ord + Copy>(mut all: Vec<T>) -> T {
    *all.select_nth_unstable(ROUNDS / 2).1
}

fn resident_kib(pod: &Pod) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", pod.id())).unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    line.and_then(|it| it.trim_end_matches("kB").trim().parse().ok())
        .expect("the runner is alive")
}
