use serde::Deserialize;
use tfbox_sdk::http::Request;
use tfbox_sdk::{Context, Notice, Notify, Placeholder, Result, json, log, secrets};

#[derive(Deserialize)]
struct Config {
    repository: String,
    token: String,
}

#[derive(Deserialize)]
struct PullRequest {
    number: u64,
    head: Head,
}

#[derive(Deserialize)]
struct Head {
    sha: String,
}

struct Step;

impl Notify for Step {
    type Config = Config;

    fn run(config: Config, context: &Context, notice: &Notice) -> Result<()> {
        let (repository, token) = (&config.repository, secrets::get(&config.token)?);
        let commit = context.commit.as_ref().ok_or("the commit is not known")?;
        let Some(number) = find_pull_request(repository, &token, commit)? else {
            log::info("no open pull request is at this commit");
            return Ok(());
        };

        Request::post(format!("{repository}/issues/{number}/comments"))
            .bearer(&token)
            .json(&json!({ "body": notice.markdown }))?
            .send()?
            .require_success()?;
        Ok(())
    }
}

fn find_pull_request(repository: &str, token: &Placeholder, commit: &str) -> Result<Option<u64>> {
    for page in 1.. {
        let request = Request::get(format!("{repository}/pulls?state=open&page={page}"));
        let open: Vec<PullRequest> = request.bearer(token).send()?.require_success()?.json()?;
        if let Some(found) = open.iter().find(|pull| pull.head.sha == commit) {
            return Ok(Some(found.number));
        }
        if open.is_empty() {
            break;
        }
    }
    Ok(None)
}

tfbox_sdk::export!(Step: Notify);
