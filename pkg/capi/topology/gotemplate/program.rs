//! A parsed template, all of whose functions are known.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use gotmpl::Template;
use gotmpl::parse::{Expr, ListNode, Node, PipeNode};

use super::builtins;
use super::sprig::{self, Function};
use crate::error::Problem;

pub const MAIN: &str = "template";
/// The parser recurses for each `else if`.
const MOST_ELSES: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum Flavour {
    Patch,
    Name,
}

pub struct Program {
    pub flavour: Flavour,
    parsed: Template,
}

type FunctionTable = HashMap<&'static str, Function>;

static GO: LazyLock<FunctionTable> = LazyLock::new(|| builtins::functions().collect());
static WITH_SPRIG: LazyLock<FunctionTable> =
    LazyLock::new(|| builtins::functions().chain(sprig::functions()).collect());

impl Program {
    /// Refuses an unknown function even in a branch that is not taken, as Go does.
    pub fn parse(source: &str, flavour: Flavour) -> Result<Self> {
        ensure!(
            source.matches("else").count() <= MOST_ELSES,
            "the template has `else` more than {MOST_ELSES} times"
        );
        let parsed = Template::new(MAIN).parse(source)?;
        let program = Self { flavour, parsed };
        for name in program.parsed.templates().into_iter().chain([MAIN]) {
            if let Some(body) = program.parsed.lookup(name) {
                program.check(body)?;
            }
        }
        Ok(program)
    }

    pub fn body(&self, name: &str) -> Result<&ListNode> {
        let body = self.parsed.lookup(name);
        body.with_context(|| format!("no template is named `{name}`"))
    }

    pub fn function(&self, name: &str) -> Result<Function> {
        let known = match self.flavour {
            Flavour::Patch => &WITH_SPRIG,
            Flavour::Name => &GO,
        };
        match known.get(name) {
            Some(function) => Ok(*function),
            None => bail!(
                Problem::new(format!(
                    "the template function `{name}` is not supported in a plan"
                ))
                .hint("a plan has sprig's functions in patches, but for those of dates, chance and cryptography; a real run is not affected")
            ),
        }
    }

    fn check(&self, list: &ListNode) -> Result<()> {
        for node in &list.nodes {
            match node {
                Node::Action(action) => self.check_pipeline(&action.pipe)?,
                Node::If(branch) | Node::Range(branch) | Node::With(branch) => {
                    self.check_pipeline(&branch.pipe)?;
                    self.check(&branch.body)?;
                    branch.else_body.iter().try_for_each(|it| self.check(it))?;
                }
                Node::Template(call) => call
                    .pipe
                    .iter()
                    .try_for_each(|it| self.check_pipeline(it))?,
                Node::List(list) => self.check(list)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn check_pipeline(&self, pipeline: &PipeNode) -> Result<()> {
        let mut expressions = pipeline.commands.iter().flat_map(|command| &command.args);
        expressions.try_for_each(|expression| self.check_expression(expression))
    }

    fn check_expression(&self, expression: &Expr) -> Result<()> {
        match expression {
            Expr::Identifier(_, name) if matches!(name.as_str(), "and" | "or") => Ok(()),
            Expr::Identifier(_, name) => self.function(name).map(drop),
            Expr::Pipe(_, pipeline) => self.check_pipeline(pipeline),
            Expr::Chain(_, inner, _) => self.check_expression(inner),
            _ => Ok(()),
        }
    }
}
