//! Rules, and the documents that they belong to.

use std::collections::BTreeMap;

use regorus::unstable::{self as parsed, Query};

use super::scope::{Globals, Result, Scope, Term};
use crate::parse::Policy;
use crate::parse::syntax::{self, Head, Key};
use crate::schedule::schedule;
use crate::tree::{Body, Callee, Clause, DocumentId, Form, Kind, Program, Rule, Statement};
use crate::value::Value;

/// The first part of each rule's name, by its package.
type Roots<'a> = BTreeMap<&'a [Value], Vec<&'a str>>;

pub fn compile(policies: &[Policy]) -> Result<Program> {
    let mut program = Program::new();
    let mut roots = Roots::new();
    for policy in policies {
        program.add(&policy.package);
        for rule in &policy.module.policy {
            declare(&mut program, policy, rule)?;
            roots
                .entry(&policy.package)
                .or_default()
                .push(Head::new(rule).root);
        }
    }

    for policy in policies {
        let globals = globals(policy, &roots);
        for rule in &policy.module.policy {
            let id = declare(&mut program, policy, rule)?;
            let mut rules = lower(&program, policy, &globals, rule)?;
            let document = &mut program.documents[id];
            if matches!(**rule, parsed::Rule::Spec { .. }) {
                document.rules.append(&mut rules);
                continue;
            }
            if document.default.is_some() {
                return Err(format!(
                    "{}: `{}` has a default already",
                    policy.place(rule.span()),
                    document.name()
                ));
            }
            document.default = rules.pop().and_then(|mut rule| rule.clauses.pop());
        }
    }
    Ok(program)
}

/// Finds or makes the document that `rule` belongs to.
fn declare(program: &mut Program, policy: &Policy, rule: &parsed::Rule) -> Result<DocumentId> {
    let head = Head::new(rule);
    let place = policy.place(rule.span());
    let kind = match (
        head.parameters.len(),
        head.adds_members || !head.keys.is_empty(),
    ) {
        (0, false) => Kind::Complete,
        (0, true) => Kind::Partial,
        (arity, false) => Kind::Function(arity),
        _ => {
            return Err(format!(
                "{place}: a function's name cannot have a variable in it"
            ));
        }
    };

    let id = program.add(&[&policy.package[..], &head.path].concat());
    let document = &mut program.documents[id];
    if ![Kind::Package, kind].contains(&document.kind) {
        return Err(format!(
            "{place}: `{}` is also defined as another kind of rule",
            document.name()
        ));
    }
    document.kind = kind;
    Ok(id)
}

/// An import shadows a rule of the same name.
fn globals(policy: &Policy, roots: &Roots<'_>) -> Globals {
    let mut globals =
        Globals::from(["input", "data"].map(|name| (name.to_owned(), vec![name.into()])));
    for &root in roots.get(&*policy.package).into_iter().flatten() {
        globals.insert(
            root.to_owned(),
            [&["data".into()], &policy.package[..], &[root.into()]].concat(),
        );
    }
    for import in &policy.module.imports {
        let path = syntax::path(&import.refr).unwrap_or_default();
        if let (Some(Ok("input" | "data")), Some(last)) =
            (path.first().map(Value::text), path.last())
        {
            let alias = import.r#as.as_ref().map(|alias| alias.text().to_owned());
            globals.insert(alias.unwrap_or_else(|| last.to_plain_string()), path);
        }
    }
    globals
}

/// Returns a rule for each body that is not an `else`.
fn lower(
    program: &Program,
    policy: &Policy,
    globals: &Globals,
    rule: &parsed::Rule,
) -> Result<Vec<Rule>> {
    let head = Head::new(rule);
    let place = policy.place(rule.span());
    let bodies = match rule {
        parsed::Rule::Spec { bodies, .. } if !bodies.is_empty() => {
            bodies.iter().map(Some).collect()
        }
        _ => vec![None],
    };

    let mut rules = Vec::new();
    for bodies in bodies.chunk_by(|_, next| next.is_some_and(|body| body.is_else)) {
        let mut rule = Rule {
            place: place.clone(),
            adds_members: head.adds_members,
            clauses: Vec::new(),
            input_keys: Default::default(),
            uses: Default::default(),
        };
        for body in bodies {
            let value = match body.filter(|body| body.is_else) {
                Some(body) => body
                    .assign
                    .as_ref()
                    .map_or(Ok(true.into()), |it| Err(&*it.value)),
                None => head.value.clone(),
            };
            let scope = Scope {
                program,
                policy,
                globals,
                rule: &place,
                names: vec![String::new(); head.parameters.len()],
                declared: Vec::new(),
                undeclared: Vec::new(),
            };
            add_clause(
                &mut rule,
                scope,
                &head,
                body.map(|body| &*body.query),
                &value,
            )?;
        }
        rules.push(rule);
    }
    Ok(rules)
}

fn add_clause(
    rule: &mut Rule,
    mut scope: Scope<'_>,
    head: &Head<'_>,
    query: Option<&Query>,
    value: &Key<'_>,
) -> Result<()> {
    let mut body = Body::default();
    head.parameters
        .iter()
        .for_each(|pattern| scope.declare_all(pattern));
    for (slot, pattern) in head.parameters.iter().enumerate() {
        body.0.push(Statement {
            place: rule.place.clone(),
            form: Form::Unify(scope.term(pattern)?, Term::Variable(slot)),
            overrides: Vec::new(),
        });
    }
    body.0.extend(scope.body(query)?.0);

    let mut outputs = Vec::new();
    let mut constant = None;
    for key in head.keys.iter().chain([value]) {
        let term = scope.key(key)?;
        constant = term.constant().cloned();
        outputs.push(scope.output(&mut body, term, key.clone().err()));
    }

    note_uses(rule, &body);
    rule.clauses.push(Clause {
        query: schedule(
            scope.program,
            &body,
            &mut scope.names,
            head.parameters.len(),
        )?,
        slot_count: scope.names.len(),
        outputs,
        constant,
    });
    Ok(())
}

/// Records the documents and the keys of `input` that `body` names.
fn note_uses(rule: &mut Rule, body: &Body) {
    // A term is visited just before its first part, so an `input` finds its key here.
    let mut key = None;
    body.visit(false, &mut |term, _| {
        let parent_key = key.take();
        match term {
            Term::Input => drop(rule.input_keys.insert(parent_key)),
            Term::Document(id) | Term::Call(Callee::Function(id), _) => drop(rule.uses.insert(*id)),
            Term::Index(_, index) => key = index.constant().cloned(),
            Term::Call(Callee::Builtin(builtin), arguments) if builtin.name == "object.get" => {
                let path = arguments.get(1).and_then(Term::constant);
                key = path
                    .and_then(|path| path.array().map_or(Some(path), <[_]>::first))
                    .cloned();
            }
            _ => {}
        }
    });
}
