use tfbox::{Control, PlanOptions, Policy, RunOptions, Runtime, Stack};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let dir = std::env::args().nth(1).ok_or("name a stack's directory")?;
    let policy = Policy::parse("sources.providers = ['hashicorp/random']")?;
    let stack = Stack::from_dir(dir).policy(&policy).open()?;

    let runtime = Runtime::new()?;
    let control = Control::new(|event| eprintln!("{event:?}"));
    let run = runtime
        .start(&stack, &RunOptions::default(), &control)
        .await?;
    let planned = run.plan(&PlanOptions::default()).await?;
    for change in &planned.plan().changes {
        println!("{:?} {}", change.action, change.address);
    }
    let outputs = planned.review().await?.apply().await?;
    println!("{outputs:?}");
    Ok(())
}
