//! Readiness of a kind as CEL: a step's `readyWhen`, and `kinds.yaml`.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use kube_cel::KubeCelExt;
use kube_cel::cel::common::ast::{EntryExpr, Expr};
use kube_cel::cel::{self, ExecutionError, IdedExpr, Program};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::verdict::Readiness;
use crate::error::Problem;
use crate::object::Fields;

thread_local! {
    static FUNCTIONS: cel::Context<'static> = cel::Context::default().with_all();
}

/// When the objects of one kind are ready.
#[derive(Clone, Deserialize, JsonSchema)]
pub struct ReadyWhen {
    /// `Kind.group`, or `Kind` for that kind in any group.
    pub kind: String,
    /// A CEL expression that is true once the object, `self`, is ready.
    pub ready: String,
    /// A CEL expression that is true if it never will be, which fails the step at once.
    pub failed: Option<String>,
}

/// A [`ReadyWhen`], compiled.
#[derive(Clone, Debug)]
pub struct ReadyRule {
    kind: String,
    group: Option<String>,
    ready: CelTest,
    failed: Option<CelTest>,
}

impl ReadyRule {
    pub fn compile_all(entries: &[ReadyWhen]) -> Result<Vec<Self>> {
        let compile = |(index, entry)| Self::compile(&format!("readyWhen[{index}]"), entry);
        entries.iter().enumerate().map(compile).collect()
    }

    pub(super) fn compile(field: &str, entry: &ReadyWhen) -> Result<Self> {
        let (kind, group) = match entry.kind.split_once('.') {
            Some((kind, group)) => (kind, Some(group)),
            None => (entry.kind.as_str(), None),
        };
        ensure!(
            !kind.is_empty() && !entry.kind.contains(['/', ' ']),
            "`{field}.kind` is not `Kind.group`, such as `Database.example.com`"
        );
        let failed = entry
            .failed
            .as_ref()
            .map(|source| CelTest::compile(format!("{field}.failed"), source));
        Ok(Self {
            kind: kind.into(),
            group: group.map(Into::into),
            ready: CelTest::compile(format!("{field}.ready"), &entry.ready)?,
            failed: failed.transpose()?,
        })
    }

    pub fn covers(&self, object: &Value) -> bool {
        self.kind.eq_ignore_ascii_case(object.kind())
            && self
                .group
                .as_ref()
                .is_none_or(|group| group == object.group())
    }

    pub(super) fn verdict(&self, object: &Value) -> Result<Readiness> {
        if let Some(failed) = &self.failed
            && failed.ask(object)? == Ok(true)
        {
            return Ok(Readiness::Failed(format!("`{}` is true", failed.source)));
        }
        let source = &self.ready.source;
        Ok(match self.ready.ask(object)? {
            Ok(true) => Readiness::Ready,
            Ok(false) => Readiness::Waiting(format!("`{source}` is false")),
            Err(obstacle) => {
                Readiness::Waiting(format!("`{source}` has no answer yet: {obstacle}"))
            }
        })
    }
}

#[derive(Clone, Debug)]
struct CelTest {
    field: String,
    source: String,
    program: Arc<Program>,
}

impl CelTest {
    fn compile(field: String, source: &str) -> Result<Self> {
        ensure!(
            !is_too_deep(source),
            "`{field}` is nested too deeply; join simpler tests with `&&`"
        );
        let program = Program::compile(source)
            .map_err(|found| {
                anyhow!(
                    found
                        .errors
                        .first()
                        .map(|error| error.msg.clone())
                        .unwrap_or_default()
                )
            })
            .with_context(|| format!("`{field}` is not a CEL expression"))?;
        ensure!(
            !builds_message(program.expression()),
            "`{field}` builds a message, and there are no message types"
        );
        let source = source.split_whitespace().collect::<Vec<_>>().join(" ");
        let test = Self {
            field,
            source,
            program: Arc::new(program),
        };
        // CEL is not checked before it runs, so a trial finds what is wrong whatever the object.
        let _ = test.ask(&json!({"metadata": {}, "spec": {}, "status": {}}))?;
        Ok(test)
    }

    /// The inner error may pass as the object changes. No error shows a value, which could be a Secret's.
    fn ask(&self, object: &Value) -> Result<Result<bool, String>> {
        let answer = FUNCTIONS.with(|functions| {
            let mut scope = functions.new_inner_scope();
            scope.add_variable_from_value("self", to_cel(object));
            self.program.execute(&scope)
        });
        let field = &self.field;
        match answer {
            Ok(cel::Value::Bool(answer)) => Ok(Ok(answer)),
            Ok(_) => bail!("`{field}` gives neither true nor false"),
            Err(ExecutionError::UndeclaredReference(name)) => {
                let message = format!("`{field}` uses `{name}`, which is not defined");
                bail!(
                    Problem::new(message)
                        .hint("the object is `self`, as in `self.status.phase == 'Up'`")
                )
            }
            Err(ExecutionError::NoSuchKey(key)) => Ok(Err(format!("there is no `{key}`"))),
            Err(_) => Ok(Err("a value is absent or of another type".into())),
        }
    }
}

/// The library recurses once for each bracket and each operator but `&&` and `||`, and may overflow the stack.
fn is_too_deep(source: &str) -> bool {
    const MOST_BRACKETS: usize = 10;
    const MOST_CHAINED: usize = 40;
    let (mut brackets, mut chained, mut choices) = (0_usize, 0, 0);
    for symbol in source.chars() {
        match symbol {
            '(' | '[' | '{' => brackets += 1,
            ')' | ']' | '}' => brackets = brackets.saturating_sub(1),
            '?' => choices += 1,
            '&' | '|' => chained = 0,
            _ => {}
        }
        chained += usize::from(".[+-*/%<>=".contains(symbol));
        if brackets > MOST_BRACKETS || chained + choices > MOST_CHAINED {
            return true;
        }
    }
    false
}

/// The library parses `Name{field: 1}`, and panics when it runs it.
fn builds_message(expression: &IdedExpr) -> bool {
    match &expression.expr {
        Expr::Struct(_) | Expr::Unspecified => true,
        Expr::Ident(_) | Expr::Literal(_) => false,
        Expr::Select(select) => builds_message(&select.operand),
        Expr::List(list) => list.elements.iter().any(builds_message),
        Expr::Call(call) => call
            .args
            .iter()
            .chain(call.target.as_deref())
            .any(builds_message),
        Expr::Map(map) => map.entries.iter().any(|entry| match &entry.expr {
            EntryExpr::MapEntry(entry) => {
                builds_message(&entry.key) || builds_message(&entry.value)
            }
            EntryExpr::StructField(_) => true,
        }),
        Expr::Comprehension(each) => {
            builds_message(&each.iter_range) || builds_message(&each.loop_step)
        }
    }
}

/// By way of serde, whole numbers would be unsigned, and could not be added to a literal.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => cel::Value::Bool(*flag),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => cel::Value::Int(whole),
            None => cel::Value::Float(number.as_f64().unwrap_or_default()),
        },
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(map) => {
            let fields = map.iter().map(|(key, field)| (key.clone(), to_cel(field)));
            fields.collect::<HashMap<_, _>>().into()
        }
    }
}
