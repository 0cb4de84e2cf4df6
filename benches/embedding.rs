//! What a long-lived embedder sees: its memory and descriptors over many calls and runs, and how
//! much a looping step slows another. `cargo xtask bench` runs it, with a CLI and the probe.

use std::error::Error;
use std::fs;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tfbox::{
    Control, LoadedStep, Output, Outputs, PlanOptions, Policy, RunOptions, Runtime, Stack, StepKind,
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const CALLS: usize = 10_000;
const RUNS: usize = 200;
const ROUNDS: usize = 7;
const CALLS_PER_ROUND: usize = 1000;

const MODULE: &str = "variable \"v\" {}\nresource \"terraform_data\" \"a\" { input = var.v }\n";

fn main() -> Result<()> {
    tfbox::helper_main();
    measure_all()
}

#[tokio::main]
async fn measure_all() -> Result<()> {
    let (runtime, control) = (Runtime::new()?, Control::default());
    let source = tempfile::tempdir()?;
    fs::copy(
        std::env::var("TFBOX_BENCH_PROBE")?,
        source.path().join("p.wasm"),
    )?;
    fs::write(source.path().join("main.tf"), MODULE)?;
    fs::write(source.path().join("note"), "text")?;
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(
        Vec::new(),
        Default::default(),
    ));
    archive.append_dir_all(".", source.path())?;
    let archive = archive.into_inner()?.finish()?;

    let policy = Policy::parse("sources.steps = ['*']\nallow.read = ['*']\nlimits.time = '1h'")?;
    let step = |name: &str, actions: Value| json!({ "name": name, "use": "p.wasm", "config": { "vars": actions }, "allow": { "read": ["note"] }, "limits": { "time": "1h" } });
    let open = |steps: Vec<Value>| -> Result<_> {
        Ok(Stack::from_archive(&archive[..])?
            .policy(&policy)
            .config(&json!({ "step": steps })))
    };
    let reading = step(
        "reading",
        json!([{ "read": "note" }, { "set": ["v", "<0>"] }]),
    );
    let steps = vec![
        step("plain", json!([{ "set": ["v", "<given>"] }])),
        reading.clone(),
        step("looping", json!(["spin"])),
    ];
    let stack = open(steps)?.open()?;
    let load = async |name| {
        runtime
            .load_step(&stack, name, &control)
            .await
            .map(Arc::new)
    };
    let (plain, reader, looping) = (
        load("plain").await?,
        load("reading").await?,
        load("looping").await?,
    );

    println!(
        "\n| Work | Each | Memory after a tenth | At the end | Descriptors after a tenth | At the end |"
    );
    println!("|---|---|---|---|---|---|");
    let each = repeat("calls of a step on 1 kB", CALLS, async || {
        Ok(call(&plain).await?)
    })
    .await?;
    let shell = async || {
        Ok(Command::new("/bin/sh")
            .args(["-c", "true"])
            .status()
            .map(drop)?)
    };
    let spawn = repeat("runs of `sh -c true`", CALLS / 5, shell).await?;
    println!(
        "target: 0.2 {} A step's call, in times the wall time of `sh -c true`",
        each.div_duration_f64(spawn)
    );
    repeat("calls that read a file", CALLS, async || {
        Ok(call(&reader).await?)
    })
    .await?;
    let run = async || {
        let state = tempfile::tempdir()?;
        let stack = open(vec![reading.clone()])?
            .state_dir(state.path())
            .open()?;
        let run = runtime
            .start(&stack, &RunOptions::default(), &control)
            .await?;
        Ok(run
            .plan(&PlanOptions::default())
            .await?
            .review()
            .await?
            .apply()
            .await
            .map(drop)?)
    };
    repeat("runs from an archive", RUNS, run).await?;

    println!(
        "\n| Step | Loops | Alone | Beside threads | Beside steps | Ratio |\n|---|---|---|---|---|---|"
    );
    for (name, step) in [("On 1 kB", &plain), ("Reading a file", &reader)] {
        for loops in [2, 8] {
            beside_loops(name, step, &looping, loops).await?;
        }
    }
    Ok(())
}

async fn call(step: &LoadedStep) -> std::result::Result<(), tfbox::Error> {
    let value = json!("x".repeat(1000)).to_string().parse()?;
    let given = Outputs::from([("given".to_owned(), Output::new(value, false))]);
    let result = step
        .call(StepKind::Vars, &given, &Control::default())
        .await?;
    assert!(result.values.contains_key("v"));
    Ok(())
}

/// Resident memory in KiB, and open descriptors.
fn usage() -> Result<(u64, usize)> {
    let status = fs::read_to_string("/proc/self/status")?;
    let resident = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))
        .ok_or("no VmRSS")?;
    Ok((
        resident.trim_end_matches("kB").trim().parse()?,
        fs::read_dir("/proc/self/fd")?.count(),
    ))
}

/// Returns the time that each took.
async fn repeat(name: &str, times: usize, work: impl AsyncFn() -> Result<()>) -> Result<Duration> {
    let (start, mut early) = (Instant::now(), (0, 0));
    for done in 1..=times {
        work().await?;
        if done == times / 10 {
            early = usage()?;
        }
    }
    let (each, late) = (start.elapsed() / times as u32, usage()?);
    let mib = |kib: u64| format!("{:.1} MiB", kib as f64 / 1024.0);
    println!(
        "| {times} {name} | {each:.0?} | {} | {} | {} | {} |",
        mib(early.0),
        mib(late.0),
        early.1,
        late.1
    );
    println!(
        "target: 2 {} MiB gained over {name}",
        late.0.saturating_sub(early.0) as f64 / 1024.0
    );
    println!(
        "target: 0 {} Descriptors gained over {name}",
        late.1.saturating_sub(early.1)
    );
    Ok(each)
}

/// Threads that only loop show what sharing the CPU costs.
async fn beside_loops(
    name: &str,
    step: &Arc<LoadedStep>,
    looping: &Arc<LoadedStep>,
    loops: usize,
) -> Result<()> {
    // As a task, so that it needs the same workers as the loops' tasks do.
    let time = async || -> Result<Duration> {
        let (step, start) = (step.clone(), Instant::now());
        let calls = async move {
            for _ in 0..CALLS_PER_ROUND {
                call(&step).await?;
                tokio::task::yield_now().await;
            }
            Ok::<_, tfbox::Error>(())
        };
        tokio::spawn(calls).await??;
        Ok(start.elapsed() / CALLS_PER_ROUND as u32)
    };
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        times[0].push(time().await?);

        let is_over = Arc::new(AtomicBool::new(false));
        let spin = |is_over: Arc<AtomicBool>| {
            std::thread::spawn(move || while !is_over.load(Ordering::Relaxed) {})
        };
        let threads: Vec<_> = (0..loops).map(|_| spin(is_over.clone())).collect();
        times[1].push(time().await?);
        is_over.store(true, Ordering::Relaxed);
        threads
            .into_iter()
            .try_for_each(|it| it.join())
            .map_err(|_| "a thread panicked")?;

        let spin = |step: Arc<LoadedStep>| tokio::spawn(async move { call(&step).await });
        let tasks: Vec<_> = (0..loops).map(|_| spin(looping.clone())).collect();
        times[2].push(time().await?);
        for task in tasks {
            task.abort();
            task.await.err().ok_or("a looping step ended by itself")?;
        }
    }
    let [alone, threads, steps] = times.map(|mut all| *all.select_nth_unstable(ROUNDS / 2).1);
    let ratio = steps.div_duration_f64(threads);
    println!("| {name} | {loops} | {alone:.0?} | {threads:.0?} | {steps:.0?} | {ratio:.2} |");
    println!(
        "target: 1.25 {ratio} {name} beside {loops} looping steps, in times that beside threads"
    );
    Ok(())
}
