//! The values in a variables file. tfbox reads the literals, and has the CLI's `console` evaluate the
//! rest: no library agrees with the CLI on arithmetic, conversions and templates.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::Cli;
use super::invocation::{Invocation, VariableFlags};
use super::memfile::MemFile;
use crate::literal::hcl;
use crate::literal::source::Mistake;
use crate::os::disk;
use crate::report::Result;
use crate::{Error, Json, Stream};

/// Asks for each value, and whether it would come back from JSON with its type.
const QUESTION: &str =
    "base64encode(jsonencode([for v in var.all : [v, [v] == jsondecode(jsonencode([v]))]]))\n";

/// What a variables file gives a variable.
#[derive(Clone)]
pub(crate) enum Written {
    Literal(Json),
    Expression(Expression),
}

#[derive(Clone)]
pub(crate) struct Expression {
    /// It may hold a secret.
    text: String,
    file: String,
    /// The line of `file` on which it begins.
    line: usize,
}

pub(crate) struct Evaluated {
    pub value: Json,
    /// The expression's text, if the CLI would read the value as another type. `true ? ["a"] : []` is a
    /// list, and `["a"]` a tuple, and a variable that takes `any` keeps the difference.
    pub typed_text: Option<String>,
}

impl Written {
    pub fn literal(self) -> Option<Json> {
        match self {
            Self::Literal(value) => Some(value),
            Self::Expression(_) => None,
        }
    }
}

impl Expression {
    /// The error for an expression that has no value. `line` counts from the expression's first.
    pub fn error(&self, line: usize, problem: &str) -> Error {
        Error::invalid(format!("{}:{}: {problem}", self.file, self.line + line))
    }
}

/// Reads the `text` of a variables file in HCL. A syntax error is reported here, because the CLI would
/// quote the line.
pub(crate) fn hcl_assignments(file: &str, text: &str) -> Result<Vec<(String, Written)>> {
    let located = |mistake: Mistake| Error::invalid(mistake.describe(file, text));
    let tokens = hcl::lex(text).map_err(located)?;

    let mut assignments = Vec::new();
    let (mut line, mut counted) = (1, 0);
    for (name, tokens) in hcl::assignments(hcl::Tokens(&tokens)).map_err(located)? {
        let written = match hcl::to_json(tokens) {
            Ok(json) => Written::Literal(
                Json::parse(&json).map_err(|cause| Error::invalid(format!("{file}: {cause}")))?,
            ),
            Err(mistake) if mistake.message == hcl::TOO_DEEP => return Err(located(mistake)),
            Err(_) => {
                let span = tokens.span();
                line += text[counted..span.start].matches('\n').count();
                counted = span.start;
                Written::Expression(Expression {
                    text: text[span].to_owned(),
                    file: file.to_owned(),
                    line,
                })
            }
        };
        assignments.push((name.to_owned(), written));
    }
    Ok(assignments)
}

impl Cli {
    /// Returns the value of each expression. The CLI must have [a directory of its own](Self::in_scratch),
    /// and it is started in `dir`. Nothing that it prints is reported, since no secret is known yet.
    pub async fn evaluate(
        &self,
        expressions: &[&Expression],
        dir: &Path,
    ) -> Result<Vec<Evaluated>> {
        let module = self.work_dir.module_dir.join("main.tf");
        disk::save_private(&module, b"variable \"all\" { default = null }\n")?;

        // Each expression begins a line, and ends before one, as a heredoc needs.
        let mut text = "all = [(\n".to_owned();
        for expression in expressions {
            text.extend([&*expression.text, "\n), (\n"]);
        }
        let file = MemFile::holding(&self.work_dir.host, text + "null)]\n")?;

        let variables = format!("-var-file={}", self.path_of(&file));
        let args = vec!["console".to_owned(), "-no-color".to_owned(), variables];
        let mut invocation = Invocation::new(args, VariableFlags::default()).holding(&file);
        invocation.stdin = Stdio::piped();
        invocation.starts_in = Some(dir.to_owned());
        let mut running = self.start(invocation)?;
        if let Some(mut stdin) = running.stdin().take() {
            // If the CLI has ended already, its exit says why.
            let _ = stdin.write_all(QUESTION.as_bytes());
        }

        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        while let Some((stream, bytes)) = running.output().await {
            match stream {
                Stream::Stdout => stdout.extend(bytes),
                Stream::Stderr => stderr.extend(bytes),
            }
        }
        if let Some(error) = first_error(&String::from_utf8_lossy(&stderr), expressions) {
            return Err(error);
        }
        running.finish(&[0]).await?;

        decode(&String::from_utf8_lossy(&stdout), expressions).ok_or_else(|| {
            expressions[0].error(
                0,
                "this expression, or a later one, has no value, or one that is nested too deeply",
            )
        })
    }
}

/// Reads the answer to [`QUESTION`], which the console has printed last.
fn decode(printed: &str, expressions: &[&Expression]) -> Option<Vec<Evaluated>> {
    let encoded = printed.trim_end().lines().last()?.trim_matches('"');
    let json = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    let answers: Vec<(Json, bool)> = serde_json::from_str(&json).ok()?;

    let evaluated = |((value, keeps_type), expression): ((Json, bool), &&Expression)| Evaluated {
        value,
        typed_text: (!keeps_type).then(|| expression.text.clone()),
    };
    Some(
        answers
            .into_iter()
            .zip(expressions)
            .map(evaluated)
            .collect(),
    )
}

/// The CLI's first error, at its place in the user's file. Only its heading is kept, which quotes nothing.
fn first_error(printed: &str, expressions: &[&Expression]) -> Option<Error> {
    let (_, error) = printed.split_once("Error: ")?;
    let heading = error.lines().next()?;
    let number = error
        .split_once(" line ")
        .and_then(|(_, rest)| rest.split([':', ',']).next()?.parse::<usize>().ok());

    let mut line = number.unwrap_or(0).saturating_sub(2);
    let mut place = (*expressions.first()?, 0);
    for expression in expressions {
        let lines = expression.text.lines().count();
        place = (expression, line.min(lines - 1));
        match line.checked_sub(lines + 1) {
            Some(rest) => line = rest,
            None => break,
        }
    }

    let (problem, help) = match heading {
        "Variables not allowed" => (
            heading,
            Some(
                "put text in double quotes, with `$${` for `${`, and write `true` and `false` in lower case",
            ),
        ),
        "Function calls not allowed" => (heading, Some("compute the value in the module")),
        "Invalid character" => (heading, Some("put text in straight double quotes")),
        "Invalid escape sequence" => (heading, Some("write `\\\\` for a backslash")),
        // These two are about what tfbox has put around the expression.
        "Unbalanced parentheses" => (
            "expected the value to end",
            Some("remove a comma at its end, or put text in double quotes"),
        ),
        "Error in function call" => ("this expression, or a later one, divides by zero", None),
        _ => (heading, None),
    };
    Some(
        place
            .0
            .error(place.1, problem)
            .with_help(help.map(str::to_owned)),
    )
}
