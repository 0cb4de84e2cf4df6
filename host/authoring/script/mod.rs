//! Builds a Python or JavaScript step in two parts. The interpreter, with the SDK and the packages,
//! takes long to build and to compile, so it is kept. The author's own code is added to it as data.

mod javascript;
mod python;
mod python_imports;
mod recipe;

use std::path::Path;
use std::sync::Arc;

use self::recipe::Recipe;
use super::project::{Language, Project, stamp};
use super::toolchain::Build;
use crate::Error;
use crate::case::Case;
use crate::os::disk;
use crate::report::Result;
use crate::sandbox::{MAX_COMPONENT_BYTES, Sandbox, with_program};
use crate::step::report_end;

/// The file of the scratch directory that holds a line of [`stamp`], and then the interpreter.
const KEPT: &str = "interpreter";

/// Whether the project is built in two parts. That is up to its SDK, which the project owns: one
/// with no such contract imports the author's code itself.
pub(super) fn is_in_parts(project: &Project) -> bool {
    project.language != Language::Rust && project.dir.join("sdk/wit/deps/script.wit").exists()
}

/// Builds the project, and returns the component.
pub(super) async fn build(build: &Build<'_>, sandbox: &Sandbox) -> Result<Vec<u8>> {
    let recipe = read_recipe(build).await?;
    let path = build.project.scratch_dir().join(KEPT);
    if let Some(interpreter) = kept(&path, &recipe.key)
        && let Some(component) = complete(build, sandbox, &interpreter, &recipe).await?
    {
        return Ok(component);
    }

    let interpreter = recipe.build_interpreter(build).await?;
    if read_recipe(build).await?.key != recipe.key {
        return Err(
            Error::invalid("the SDK or a package changed during the build")
                .with_help("build the step again"),
        );
    }
    let line = stamp(&interpreter, &recipe.key) + "\n";
    disk::replace(&path, &[line.as_bytes(), &interpreter].concat())
        .map_err(|cause| Error::file("write", &path, cause))?;

    complete(build, sandbox, &interpreter, &recipe)
        .await?
        .ok_or_else(|| {
            Error::invalid("the SDK refuses the interpreter that was built from it")
                .with_help("delete sdk/, and build the step again")
        })
}

async fn read_recipe(build: &Build<'_>) -> Result<Recipe> {
    match build.project.language {
        Language::Python => python::recipe(build).await,
        _ => javascript::recipe(build).await,
    }
}

/// The interpreter of the last build, if it is whole and has this key.
fn kept(path: &Path, key: &str) -> Option<Vec<u8>> {
    let mut line = disk::read(path, MAX_COMPONENT_BYTES).ok()?;
    let interpreter = line.split_off(line.iter().position(|&byte| byte == b'\n')? + 1);
    (line.trim_ascii_end() == stamp(&interpreter, key).as_bytes()).then_some(interpreter)
}

/// Has the interpreter check the sources, and adds the program that it makes of them. Returns
/// `None` if they need another interpreter.
async fn complete(
    build: &Build<'_>,
    sandbox: &Sandbox,
    interpreter: &[u8],
    recipe: &Recipe,
) -> Result<Option<Vec<u8>>> {
    let Project { name, dir, .. } = build.project;
    let component = sandbox
        .load(name, &with_program(interpreter, &[]), None, build.reporter)
        .await?;

    // An empty case has no grants, and the same clock and random numbers each time.
    let case = Case::parse("", "", dir)?;
    let (step, scope) = (case.step(&component, name), Arc::new(case.scope(sandbox)));
    let outcome = sandbox
        .prepare(&step, &scope, recipe.sources.to_string())
        .await?;
    if outcome.result.is_err() {
        report_end(build.reporter, name, outcome.log, outcome.refusals);
    }
    let program = outcome.result?.value;
    Ok(program.map(|program| with_program(interpreter, &program)))
}
