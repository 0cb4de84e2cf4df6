//! A small service in which tenants upload a stack, read its plan and approve it.
//!
//! `platform DATA POLICY [ADDRESS]`; `docs/embedding.md` walks through it.

mod tenant;

use std::path::PathBuf;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequestParts, Path, State};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use tenant::Tenant;
use tfbox::{Control, ErrorKind, Event, PlanFile, PlanOptions, Policy, RunOptions, Runtime, Stack};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MAX_UPLOAD_BYTES: usize = 32 << 20;
const MAX_RUNS: usize = 8;

struct Platform {
    data: PathBuf,
    policy: Policy,
    runtime: Runtime,
    runs: Arc<Semaphore>,
}

type Shared = State<Arc<Platform>>;
type Reply = Result<Json<Value>, Failure>;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // tfbox starts this program again to compile a tenant's component within limits.
    tfbox::helper_main();
    serve()
}

#[tokio::main]
async fn serve() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = std::env::args().skip(1);
    let (data, policy) = args
        .next()
        .zip(args.next())
        .ok_or("usage: platform DATA POLICY [ADDRESS]")?;
    let listener =
        tokio::net::TcpListener::bind(args.next().as_deref().unwrap_or("127.0.0.1:8080")).await?;
    let (runtime, policy) = (Runtime::new()?, Policy::open(policy)?);
    let platform = Platform {
        data: data.into(),
        policy,
        runtime: runtime.clone(),
        runs: Semaphore::new(MAX_RUNS).into(),
    };
    let routes = Router::new()
        .route("/plans", post(upload))
        .route("/plans/{id}", get(read))
        .route("/plans/{id}/approve", post(approve))
        .layer(DefaultBodyLimit::max(MAX_UPLOAD_BYTES))
        .with_state(Arc::new(platform));

    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    let signalled = async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    println!("listening on http://{}", listener.local_addr()?);
    axum::serve(listener, routes)
        .with_graceful_shutdown(signalled)
        .await?;
    // A client that hung up has dropped its run, whose CLI may still be saving state.
    runtime.idle().await;
    Ok(())
}

async fn upload(State(platform): Shared, tenant: Tenant, archive: Bytes) -> Reply {
    let (_turn, stack) = platform.open(&tenant, archive.clone()).await?;
    let run = platform
        .runtime
        .start(&stack, &RunOptions::default(), &control(&tenant))
        .await?;
    let reviewed = run.plan(&PlanOptions::default()).await?.review().await?;
    let id = reviewed.save_to(&tenant, &[]).await?;
    let summary = json!({ "id": id, "plan": reviewed.plan(), "review": reviewed.review() });
    tenant.keep(&id, "tar.gz", &archive).await?;
    tenant
        .keep(&id, "json", summary.to_string().as_bytes())
        .await?;
    Ok(Json(summary))
}

async fn read(tenant: Tenant, Path(id): Path<String>) -> Reply {
    let summary = tenant
        .kept(&id, "json")
        .await?
        .ok_or(StatusCode::NOT_FOUND)?;
    Ok(Json(
        serde_json::from_slice(&summary).map_err(std::io::Error::from)?,
    ))
}

/// The plan is checked against the policy, and reviewed, again.
async fn approve(State(platform): Shared, tenant: Tenant, Path(id): Path<String>) -> Reply {
    let archive = tenant
        .kept(&id, "tar.gz")
        .await?
        .ok_or(StatusCode::NOT_FOUND)?;
    let (_turn, stack) = platform.open(&tenant, archive.into()).await?;
    let file = PlanFile::load(&tenant, &id, None).await?;
    let planned = platform
        .runtime
        .resume(&stack, &file, &RunOptions::default(), &control(&tenant))
        .await?;
    let outputs = planned.review().await?.apply().await?;
    tenant.forget(&id).await?;
    let shown: Value = outputs
        .iter()
        .map(|(name, it)| (name, json!(it.value())))
        .collect();
    Ok(Json(json!({ "outputs": shown })))
}

impl Platform {
    /// Waits for a turn to run, and unpacks.
    async fn open(
        &self,
        tenant: &Tenant,
        archive: Bytes,
    ) -> Result<(OwnedSemaphorePermit, Stack), Failure> {
        let turn = self
            .runs
            .clone()
            .acquire_owned()
            .await
            .map_err(std::io::Error::other)?;
        let tenant = tenant.clone();
        let policy = self.policy.clone();
        let runtime = self.runtime.clone();
        // This goes on if the client hangs up, so it must hold the turn.
        let open = move || {
            let stack = runtime.unpack(&archive[..])?.policy(&policy);
            stack
                .state_dir(tenant.state_dir())
                .secret_store(tenant)
                .open()
                .map(|it| (turn, it))
        };
        Ok(tokio::task::spawn_blocking(open)
            .await
            .map_err(std::io::Error::from)??)
    }
}

/// Writes the audit, and the CLI's complaints, to standard error.
fn control(tenant: &Tenant) -> Control {
    let name = tenant.name.clone();
    Control::new(move |event| {
        if matches!(event, Event::Audit { .. } | Event::Diagnostic(_)) {
            eprintln!("{}", json!({ "tenant": name, "event": event }));
        }
    })
}

impl FromRequestParts<Arc<Platform>> for Tenant {
    type Rejection = Failure;

    async fn from_request_parts(
        parts: &mut Parts,
        platform: &Arc<Platform>,
    ) -> Result<Self, Failure> {
        let header = parts
            .headers
            .get(AUTHORIZATION)
            .and_then(|it| it.to_str().ok());
        let token = header
            .and_then(|it| it.strip_prefix("Bearer "))
            .ok_or(StatusCode::UNAUTHORIZED)?;
        Ok(Tenant::with_token(&platform.data, token)
            .await?
            .ok_or(StatusCode::UNAUTHORIZED)?)
    }
}

struct Failure(StatusCode, Value);

impl From<StatusCode> for Failure {
    fn from(status: StatusCode) -> Self {
        Self(status, json!({ "message": status.canonical_reason() }))
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        eprintln!("{}", json!({ "error": error.to_string() }));
        StatusCode::INTERNAL_SERVER_ERROR.into()
    }
}

/// No error of tfbox holds a secret, so the tenant gets it whole.
impl From<tfbox::Error> for Failure {
    fn from(error: tfbox::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Policy | ErrorKind::Denied { .. } => StatusCode::FORBIDDEN,
            ErrorKind::PlanFile | ErrorKind::StateLocked { .. } => StatusCode::CONFLICT,
            ErrorKind::System | ErrorKind::StateNotSaved { .. } => {
                StatusCode::INTERNAL_SERVER_ERROR
            }
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        Self(status, json!(error))
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, Json(self.1)).into_response()
    }
}
