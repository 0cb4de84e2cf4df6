//! What a component says of itself, read without compiling or running it.

use serde::{Deserialize, Serialize};
use wasmparser::{Chunk, Parser, Payload};

use super::script::{self, Program};
use super::wit::WIT_VERSION;
use crate::{Json, StepKind};

/// The custom section that holds an [`About`], as JSON.
pub(crate) const SECTION: &str = "tfbox-step";

const PACKAGE: &str = "tfbox:step/";
const MAX_SECTION_BYTES: usize = 64 << 10;
const MAX_NAMES: usize = 1000;

const BUILD_HELP: &str = "a step is a component that exports an interface of tfbox:step; make one with \
                          `tfbox step new`, or in Rust, build with `--target wasm32-wasip2`";

/// What a step's author embedded.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct About {
    pub format: u32,
    pub description: Option<String>,
    /// The JSON Schema of the step's config.
    pub config: Option<Json>,
}

#[derive(Debug, Default)]
pub(crate) struct Outline {
    pub imports: Vec<String>,
    pub exports: Vec<String>,
    pub kinds: Vec<StepKind>,
    /// The version of the WIT that the component was built for.
    pub version: String,
    pub about: About,
    pub(super) program: Option<Program>,
}

/// The custom sections that tfbox reads.
#[derive(Default)]
struct Sections<'a> {
    about: Option<&'a [u8]>,
    /// Where the section begins, and its content.
    script: Option<(usize, &'a [u8])>,
}

/// Why a file is no step that this host can run.
pub(super) struct Unfit {
    pub problem: String,
    pub help: String,
}

impl<T: Into<String>> From<T> for Unfit {
    fn from(problem: T) -> Self {
        Self {
            problem: problem.into(),
            help: BUILD_HELP.to_owned(),
        }
    }
}

impl Outline {
    pub(super) fn read(bytes: &[u8]) -> Result<Self, Unfit> {
        if Parser::is_core_wasm(bytes) {
            return Err("it is a core WebAssembly module, not a component".into());
        }
        if !Parser::is_component(bytes) {
            return Err("it is not a WebAssembly component".into());
        }

        let mut outline = Self::default();
        let sections = outline.read_sections(bytes).map_err(|cause| Unfit {
            problem: format!("it is damaged: {cause}"),
            help: "build or download it again".to_owned(),
        })?;
        outline.find_kinds()?;
        if let Some(section) = sections.about {
            outline.about = About::parse(section)?;
        }
        outline.program = outline.parse_program(sections.script)?;
        Ok(outline)
    }

    /// Explains why the host could not link the component.
    pub(super) fn unlinkable(&self, cause: &wasmtime::Error) -> Unfit {
        let minor = |version: &str| version.split('.').nth(1)?.parse::<u32>().ok();
        if minor(&self.version) > minor(WIT_VERSION) {
            return self.other_version(&format!(": {cause:#}"));
        }
        let help = "a step may import tfbox:step and WASI 0.2; build it without the rest";
        Unfit {
            problem: format!("{cause:#}"),
            help: help.to_owned(),
        }
    }

    /// Reads the outermost component alone. Of several [`SECTION`]s, the last counts.
    fn read_sections<'a>(&mut self, bytes: &'a [u8]) -> wasmtime::Result<Sections<'a>> {
        let mut parser = Parser::new(0);
        let mut sections = Sections::default();
        let mut rest = bytes;
        while let Chunk::Parsed { consumed, payload } = parser.parse(rest, true)? {
            let offset = bytes.len() - rest.len();
            rest = &rest[consumed..];
            match payload {
                Payload::CustomSection(custom) if custom.name() == SECTION => {
                    sections.about = Some(custom.data())
                }
                Payload::CustomSection(custom) if custom.name() == script::SECTION => {
                    let earlier = sections.script.replace((offset, custom.data()));
                    wasmtime::ensure!(earlier.is_none(), "it has two programs");
                }
                Payload::CustomSection(_) => {}
                Payload::End(_) => break,
                // It would not be compiled, so the step would not be what its bytes say.
                _ if sections.script.is_some() => wasmtime::bail!("it has code after its program"),
                Payload::ModuleSection {
                    unchecked_range: nested,
                    ..
                }
                | Payload::ComponentSection {
                    unchecked_range: nested,
                    ..
                } => {
                    rest = rest
                        .get(nested.len()..)
                        .ok_or_else(|| wasmtime::format_err!("it ends too soon"))?;
                }
                Payload::ComponentImportSection(imports) => {
                    for import in imports.into_iter().take(MAX_NAMES + 1) {
                        self.imports.push(import?.name.name.to_owned());
                    }
                }
                Payload::ComponentExportSection(exports) => {
                    for export in exports.into_iter().take(MAX_NAMES + 1) {
                        self.exports.push(export?.name.name.to_owned());
                    }
                }
                _ => {}
            }

            let names = self.imports.len() + self.exports.len();
            wasmtime::ensure!(
                names <= MAX_NAMES,
                "it has more than {MAX_NAMES} imports and exports"
            );
        }
        Ok(sections)
    }

    fn parse_program(&self, section: Option<(usize, &[u8])>) -> Result<Option<Program>, Unfit> {
        let is_interpreter = self
            .imports
            .iter()
            .any(|it| it == script::PROGRAM_INTERFACE);
        let (problem, help) = match section {
            None if !is_interpreter => return Ok(None),
            Some((offset, [script::FORMAT, program @ ..])) => {
                let bytes = program.into();
                return Ok(Some(Program { offset, bytes }));
            }
            Some((_, [format, ..])) => (format!("has format {format}"), "upgrade tfbox"),
            _ => (
                "is missing or empty".to_owned(),
                "build the step again, and do not strip it",
            ),
        };
        Err(Unfit {
            problem: format!("its `{}` section {problem}", script::SECTION),
            help: help.to_owned(),
        })
    }

    fn find_kinds(&mut self) -> Result<(), Unfit> {
        for export in &self.exports {
            let Some(interface) = export.strip_prefix(PACKAGE) else {
                continue;
            };
            let (name, version) = interface.split_once('@').unwrap_or((interface, "0"));
            version.clone_into(&mut self.version);
            // An export that does not fit is an error, never a kind that is silently skipped.
            match StepKind::ALL
                .into_iter()
                .find(|kind| kind.to_string() == name)
            {
                _ if !version.starts_with("1.") => return Err(self.other_version("")),
                Some(kind) => self.kinds.push(kind),
                None => return Err(self.other_version(&format!(", with no `{name}` interface"))),
            }
        }

        // This puts the kinds in their usual order, each once.
        self.kinds = StepKind::ALL
            .into_iter()
            .filter(|kind| self.kinds.contains(kind))
            .collect();
        match &self.exports[..self.exports.len().min(5)] {
            _ if !self.kinds.is_empty() => Ok(()),
            [] => Err("it exports no step interface".into()),
            exports => Err(format!(
                "it exports no step interface, but `{}`",
                exports.join("`, `")
            )
            .into()),
        }
    }

    fn other_version(&self, detail: &str) -> Unfit {
        Unfit {
            problem: format!(
                "it was built for tfbox:step@{}, and this tfbox has {WIT_VERSION}{detail}",
                self.version
            ),
            help: format!("upgrade tfbox, or build the step against tfbox:step@{WIT_VERSION}"),
        }
    }
}

/// The kinds of step that a component exports, or none if it is no step.
pub(crate) fn kinds_of(component: &[u8]) -> Vec<StepKind> {
    Outline::read(component).map_or(Vec::new(), |outline| outline.kinds)
}

impl About {
    pub const FORMAT: u32 = 1;

    fn parse(section: &[u8]) -> Result<Self, Unfit> {
        let unfit = |problem: &str, help: &str| Unfit {
            problem: format!("its `{SECTION}` section {problem}"),
            help: help.to_owned(),
        };
        if section.len() > MAX_SECTION_BYTES {
            return Err(unfit(
                "is larger than 64 KiB",
                "shorten the schema in step.toml",
            ));
        }

        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        match serde_json::from_slice(section) {
            Ok(Versioned { format }) if format != Self::FORMAT => {
                Err(unfit(&format!("has format {format}"), "upgrade tfbox"))
            }
            _ => serde_json::from_slice(section).map_err(|cause| {
                unfit(&format!("cannot be read: {cause}"), "build the step again")
            }),
        }
    }
}
