//! One call of one step, in a fresh store.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tokio::sync::Mutex;
use tokio::time::Instant;
use wasmtime::component::{Instance, InstancePre, ResourceTable};
use wasmtime::{Engine, Store, Trap};
use wasmtime_wasi::{I32Exit, WasiCtx};
use wasmtime_wasi_http::WasiHttpCtx;

use super::audit::AuditFull;
use super::capability::http::{self, Intake, Traffic};
use super::limits::{Exceeded, Limits, MemoryBudget};
use super::log::Log;
use super::state::CallState;
use super::store_data::StoreData;
use super::tape::{Tape, Unrecorded};
use super::transcript::Transcribe;
use super::wit::types;
use super::{PendingFile, Refusal, Sandbox, Scope, Step, StepInput, Transcript};
use crate::os::{disk, random_hex};
use crate::report::Result;
use crate::secret::Placeholders;
use crate::{Error, LogLevel, StepKind};

/// WASI resources that a step may hold at once. It needs a handful, for streams and timers.
const MAX_HANDLES: usize = 1024;
const MAX_RANDOM_BYTES: u64 = 1 << 20;

/// How a call went. The caller must learn the result's secrets before it shows the log.
pub(crate) struct Outcome<T> {
    pub result: Result<Done<T>>,
    pub log: Vec<(LogLevel, String)>,
    /// Refusals that the step went on from.
    pub refusals: Vec<Refusal>,
    /// `None` unless the step's calls are recorded or replayed.
    pub transcript: Option<Transcript>,
}

/// What a step that succeeded returned and wrote, checked and with its placeholders filled in.
pub(crate) struct Done<T> {
    pub value: T,
    pub files: Vec<PendingFile>,
}

/// The step's own result, or the trap that ended it.
pub(super) type Returned<T> = wasmtime::Result<Result<T, String>>;

/// What the SDKs say of a request that the host has refused. The host knows why.
const DENIED_REQUEST: &str = "the request was denied";

/// A call that has not begun.
pub(super) struct Call {
    pub state: CallState,
    /// The code that is called.
    pub pre: InstancePre<StoreData>,
    step: Arc<Step>,
    wasi: WasiCtx,
    /// Keeps the epoch advancing for as long as the call exists.
    _ticking: Box<dyn Send>,
}

impl Sandbox {
    /// Sets up a call. `given` is evaluated only if the call is recorded or replayed.
    pub(super) fn call(
        &self,
        step: &Arc<Step>,
        scope: &Arc<Scope>,
        kind: StepKind,
        given: impl FnOnce() -> StepInput,
    ) -> Result<Call> {
        let log = Log::new(step.limits.log);
        let mut wasi = WasiCtx::builder();
        wasi.stdout(log.clone())
            .stderr(log.clone())
            .max_random_size(MAX_RANDOM_BYTES);
        wasi.allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false);

        let tape = Tape::start(&step.record_mode, given)?;
        let random = match &tape {
            Some(Tape { transcript, .. }) => {
                transcript.replay_seed.install(&mut wasi);
                transcript.replay_seed.for_placeholders()
            }
            None => random_hex()?,
        };

        let state = CallState {
            step: step.as_caller().into(),
            scope: scope.clone(),
            kind,
            placeholders: Placeholders::new(random),
            tape,
            issued: HashMap::new(),
            writes: BTreeMap::new(),
            written_bytes: 0,
            enclosure: None,
            printed: None,
            sections: None,
            log,
            refusals: Vec::new(),
            traffic: Traffic::new(step.limits),
            denied_request: None,
        };

        Ok(Call {
            state,
            step: step.clone(),
            wasi: wasi.build(),
            pre: step.component.pre.clone(),
            _ticking: Box::new(self.ticker.run()),
        })
    }
}

impl Call {
    /// Instantiates the component and runs `invoke`, within the step's time. `check` turns what the
    /// step returned into what the run may use.
    pub async fn run<T: Transcribe, U>(
        self,
        invoke: impl AsyncFnOnce(&mut Store<StoreData>, Instance, types::Call) -> Returned<T>,
        check: impl FnOnce(&CallState, T) -> Result<U>,
    ) -> Outcome<U> {
        let Self {
            state,
            step,
            wasi,
            pre,
            _ticking,
        } = self;
        let deadline = Instant::now() + step.limits.time;
        let call = types::Call {
            config: step.config.to_string(),
            context: state.context(),
        };

        let (intake, requests) = Intake::new(state.traffic.budget.clone());
        let state = Arc::new(Mutex::new(state));
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        let data = StoreData {
            call: state.clone(),
            memory: MemoryBudget::new(step.limits.memory),
            http: WasiHttpCtx::new(),
            wasi,
            intake,
            table,
        };

        let running = async {
            let mut store = limited_store(pre.engine(), data, step.limits);
            let instance = pre.instantiate_async(&mut store).await?;
            invoke(&mut store, instance, call).await
        };
        let served = async {
            tokio::select! {
                biased;
                trap = http::serve(requests, &state) => Err(trap),
                returned = running => returned,
            }
        };
        let returned = match tokio::time::timeout_at(deadline, Box::pin(served)).await {
            Ok(returned) if Instant::now() <= deadline => returned,
            _ => Err(Exceeded::Time(step.limits.time).into()),
        };
        state.lock().await.finish(returned, check)
    }
}

fn limited_store(engine: &Engine, data: StoreData, limits: Limits) -> Store<StoreData> {
    let mut store = Store::new(engine, data);
    store.limiter(|data| &mut data.memory);
    store.set_max_component_handles(MAX_HANDLES);

    // A backstop for what one transfer can make the host allocate. It is above the limits, so
    // that passing one of them is reported by name.
    let transfer = limits
        .output
        .max(limits.file_bytes)
        .saturating_mul(2)
        .saturating_add(1 << 20);
    store.set_hostcall_fuel(usize::try_from(transfer).unwrap_or(usize::MAX));

    // Yielding lets one timeout stop both a loop and a sleep.
    store.set_epoch_deadline(1);
    store.epoch_deadline_async_yield_and_update(1);
    store
}

impl CallState {
    fn context(&self) -> String {
        let scope = &*self.scope;
        let mut context = serde_json::json!(scope.context);
        context["step"] = self.step.name.clone().into();
        context["stack"] = scope.stack.clone().into();
        context["workspace"] = scope.workspace.clone().into();
        context.to_string()
    }

    fn finish<T: Transcribe, U>(
        &mut self,
        returned: Returned<T>,
        check: impl FnOnce(&Self, T) -> Result<U>,
    ) -> Outcome<U> {
        let mut transcript = self.tape.take().map(|tape| tape.transcript);
        let result = match returned {
            Ok(Ok(value)) => {
                if let Some(transcript) = &mut transcript {
                    transcript.returned = value.transcribe(&self.placeholders);
                    transcript.files = self.labelled_writes();
                }
                check(self, value).and_then(|value| {
                    Ok(Done {
                        value,
                        files: self.pending_files()?,
                    })
                })
            }
            Ok(Err(message)) => Err(self.failed(message)),
            Err(trap) => Err(self.trapped(&trap)),
        };

        if let (Err(error), Some(printed)) = (&result, &self.printed) {
            printed.show(&self.log, &error.to_string());
        }
        Outcome {
            result,
            log: self.log.take(&self.placeholders),
            refusals: std::mem::take(&mut self.refusals),
            transcript,
        }
    }

    fn labelled_writes(&self) -> BTreeMap<String, Vec<u8>> {
        let root = &self.scope.protected_paths.root;
        self.writes
            .iter()
            .map(|(path, content)| (disk::relative(root, path), self.placeholders.label(content)))
            .collect()
    }

    fn failed(&mut self, mut message: String) -> Error {
        if let Some(reason) = &self.denied_request {
            message = message.replacen(DENIED_REQUEST, reason, 1);
        }

        // A step that passes on a refusal fails with that refusal, and its remedy.
        let cause = self
            .refusals
            .iter()
            .rposition(|refusal| message.contains(&refusal.message));
        let help = match cause.map(|index| self.refusals.remove(index)) {
            Some(refusal) if refusal.message == message => return self.refused(refusal),
            Some(refusal) => refusal.help,
            None => None,
        };

        let message = self.log.shorten(&message, &self.placeholders);
        self.step.failure(&message).with_help(help)
    }

    fn trapped(&self, trap: &wasmtime::Error) -> Error {
        let problem = if let Some(&limit) = trap.downcast_ref::<Exceeded>() {
            return self.exceeded(limit);
        } else if let Some(I32Exit(status)) = trap.downcast_ref() {
            format!("exited with status {status} instead of returning a result")
        } else if let Some(Trap::StackOverflow) = trap.downcast_ref() {
            "crashed: it overflowed its stack".to_owned()
        } else if let Some(unrecorded) = trap.downcast_ref::<Unrecorded>() {
            unrecorded.to_string()
        } else if let Some(full) = trap.downcast_ref::<AuditFull>() {
            full.to_string()
        } else if let Some(panic) = self.log.take_panic(&self.placeholders) {
            format!("crashed: it {panic}")
        } else {
            format!("crashed: {}", trap.root_cause())
        };
        self.step.error(problem)
    }
}
