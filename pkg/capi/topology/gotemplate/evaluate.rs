//! Runs a template.

use std::slice;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use gotmpl::parse::{BranchNode, Expr, ListNode, Node, Number, PipeNode, SmolStr};

use super::calls::Caller;
use super::program::{Flavour, MAIN, Program};
use super::size::{weigh, within_limit};
use super::sprig::version_method;
use super::values::{Value, print, to_go};

const DEEPEST: usize = 200;

pub fn run(program: &Program, data: &serde_json::Value, limit: Duration) -> Result<String> {
    let mut evaluator = Evaluator {
        program,
        caller: Caller::default(),
        variables: Vec::new(),
        output: String::new(),
        depth: 0,
        started: Instant::now(),
        limit,
    };
    evaluator.template(MAIN, to_go(data))?;
    Ok(evaluator.output)
}

struct Evaluator<'a> {
    program: &'a Program,
    caller: Caller,
    /// The innermost comes last.
    variables: Vec<(SmolStr, Value)>,
    output: String,
    depth: usize,
    started: Instant,
    limit: Duration,
}

/// How a list of nodes ended.
#[derive(PartialEq)]
enum BlockEnd {
    Reached,
    Break,
    Continue,
}

type Rounds = Box<dyn Iterator<Item = (Value, Value)>>;

impl Evaluator<'_> {
    fn template(&mut self, name: &str, dot: Value) -> Result<()> {
        let outer = std::mem::replace(&mut self.variables, vec![("$".into(), dot.clone())]);
        self.block(self.program.body(name)?, &dot)?;
        self.variables = outer;
        Ok(())
    }

    fn check_time(&self) -> Result<()> {
        ensure!(
            self.started.elapsed() <= self.limit,
            "the template runs for longer than the limit of {}s",
            self.limit.as_secs()
        );
        Ok(())
    }

    fn block(&mut self, list: &ListNode, dot: &Value) -> Result<BlockEnd> {
        self.check_time()?;
        self.depth += 1;
        ensure!(
            self.depth <= DEEPEST,
            "templates are nested deeper than {DEEPEST} levels"
        );
        let mut end = BlockEnd::Reached;
        for node in &list.nodes {
            end = self.node(node, dot)?;
            if end != BlockEnd::Reached {
                break;
            }
        }
        self.depth -= 1;
        Ok(end)
    }

    fn node(&mut self, node: &Node, dot: &Value) -> Result<BlockEnd> {
        match node {
            Node::Text(text) => self.write(&text.text)?,
            Node::Action(action) => match self.pipeline(&action.pipe, dot)? {
                _ if !action.pipe.decl.is_empty() => {}
                Value::Nil => self.write("<no value>")?,
                value => {
                    weigh(slice::from_ref(&value))?;
                    self.write(&print(&value))?;
                }
            },
            Node::If(branch) | Node::With(branch) | Node::Range(branch) => {
                let outer = self.variables.len();
                let value = self.pipeline(&branch.pipe, dot)?;
                let end = match node {
                    Node::Range(_) => self.range(branch, &value, dot),
                    _ if !value.is_truthy() => self.otherwise(branch, dot),
                    Node::With(_) => self.block(&branch.body, &value),
                    _ => self.block(&branch.body, dot),
                };
                self.variables.truncate(outer);
                return end;
            }
            Node::Template(call) => {
                let given = call.pipe.as_ref().map(|pipe| self.pipeline(pipe, dot));
                self.template(&call.name, given.transpose()?.unwrap_or(Value::Nil))?;
            }
            Node::List(list) => return self.block(list, dot),
            Node::Break(_) => return Ok(BlockEnd::Break),
            Node::Continue(_) => return Ok(BlockEnd::Continue),
            Node::Define(_) => {}
        }
        Ok(BlockEnd::Reached)
    }

    fn write(&mut self, text: &str) -> Result<()> {
        within_limit(self.output.len() + text.len())?;
        self.output += text;
        Ok(())
    }

    fn otherwise(&mut self, branch: &BranchNode, dot: &Value) -> Result<BlockEnd> {
        match &branch.else_body {
            Some(body) => self.block(body, dot),
            None => Ok(BlockEnd::Reached),
        }
    }

    fn range(&mut self, branch: &BranchNode, value: &Value, dot: &Value) -> Result<BlockEnd> {
        let mut rounds = rounds(value, branch.pipe.decl.len())?.peekable();
        if rounds.peek().is_none() {
            return self.otherwise(branch, dot);
        }
        let outer = self.variables.len();
        for (key, item) in rounds {
            for (name, value) in branch.pipe.decl.iter().rev().zip([item.clone(), key]) {
                *self.variable(name)? = value;
            }
            let end = self.block(&branch.body, &item)?;
            self.variables.truncate(outer);
            if end == BlockEnd::Break {
                break;
            }
        }
        Ok(BlockEnd::Reached)
    }

    fn variable(&mut self, name: &str) -> Result<&mut Value> {
        let found = self.variables.iter_mut().rfind(|(it, _)| it == name);
        let (_, value) = found.with_context(|| format!("`{name}` is not defined"))?;
        Ok(value)
    }

    fn pipeline(&mut self, pipeline: &PipeNode, dot: &Value) -> Result<Value> {
        let mut piped = None;
        for command in &pipeline.commands {
            self.check_time()?;
            let (head, rest) = command.args.split_first().context("a command is empty")?;
            ensure!(!matches!(head, Expr::Nil(_)), "`nil` is not a command");
            piped = Some(self.command(head, rest, piped, dot)?);
        }
        let value = piped.context("a pipeline is empty")?;
        for name in &pipeline.decl {
            if pipeline.is_assign {
                *self.variable(name)? = value.clone();
            } else {
                self.variables.push((name.clone(), value.clone()));
            }
        }
        Ok(value)
    }

    fn operand(&mut self, expression: &Expr, dot: &Value) -> Result<Value> {
        self.command(expression, &[], None, dot)
    }

    fn command(
        &mut self,
        head: &Expr,
        rest: &[Expr],
        piped: Option<Value>,
        dot: &Value,
    ) -> Result<Value> {
        if let Expr::Identifier(_, name) = head
            && matches!(name.as_str(), "and" | "or")
        {
            return self.first_that_is(name == "or", rest, piped, dot);
        }
        let mut arguments = Vec::new();
        for expression in rest {
            arguments.push(self.operand(expression, dot)?);
        }
        arguments.extend(piped);
        let (receiver, fields): (_, &[_]) = match head {
            Expr::Identifier(_, name) => {
                let function = self.program.function(name)?;
                return self.caller.call(name, function, &arguments);
            }
            Expr::Field(_, fields) => (dot.clone(), fields),
            Expr::Variable(_, name, fields) => (self.variable(name)?.clone(), fields),
            Expr::Chain(_, inner, fields) => (self.operand(inner, dot)?, fields),
            Expr::Pipe(_, pipeline) => (self.pipeline(pipeline, dot)?, &[]),
            Expr::Dot(_) => (dot.clone(), &[]),
            Expr::String(_, text) => (text.as_ref().into(), &[]),
            Expr::Number(_, Number::Int(number)) => (Value::Int(*number), &[]),
            Expr::Number(_, Number::Float(number)) => (Value::Float(*number), &[]),
            Expr::Number(_, Number::Uint(number)) => bail!("{number} is too large for an int"),
            Expr::Bool(_, flag) => (Value::Bool(*flag), &[]),
            Expr::Nil(_) => (Value::Nil, &[]),
        };
        self.follow(receiver, fields, &arguments)
    }

    /// `and` and `or`, which evaluate no further than they must.
    fn first_that_is(
        &mut self,
        truth: bool,
        operands: &[Expr],
        piped: Option<Value>,
        dot: &Value,
    ) -> Result<Value> {
        let mut last = None;
        for operand in operands {
            let value = self.operand(operand, dot)?;
            if value.is_truthy() == truth {
                return Ok(value);
            }
            last = Some(value);
        }
        piped.or(last).context("`and` and `or` need an argument")
    }

    /// Follows keys and methods. The last of them gets `arguments`.
    fn follow(
        &self,
        mut receiver: Value,
        mut fields: &[SmolStr],
        arguments: &[Value],
    ) -> Result<Value> {
        let is_strict = self.program.flavour == Flavour::Name;
        while let Some(name) = fields.split_off_first() {
            receiver = match &receiver {
                Value::Version(version) if fields.is_empty() => {
                    return version_method(version, name, arguments);
                }
                Value::Version(version) => version_method(version, name, &[])?,
                Value::Map(map) => match map.borrow().get(name.as_str()) {
                    Some(Value::Nil) if !fields.is_empty() => {
                        bail!("`{name}` is null, and has no fields")
                    }
                    Some(value) => value.clone(),
                    None if is_strict => bail!("there is no key `{name}`"),
                    None => Value::Nil,
                },
                Value::Nil if !is_strict => return Ok(Value::Nil),
                other => bail!("a {} has no field `{name}`", other.kind()),
            };
        }
        ensure!(arguments.is_empty(), "only a function takes arguments");
        Ok(receiver)
    }
}

/// Each key, or index, with its item.
fn rounds(value: &Value, variables: usize) -> Result<Rounds> {
    let twice = |value: Value| (value.clone(), value);
    Ok(match value.clone() {
        Value::Nil => Box::new(std::iter::empty()),
        Value::List(items) => {
            let item = move |index: usize| (Value::Int(index as i64), items[index].clone());
            Box::new((0..value.len().unwrap_or_default()).map(item))
        }
        Value::Map(map) => {
            let entries = map.borrow().clone().into_iter();
            Box::new(entries.map(|(key, item)| (Value::String(key), item)))
        }
        Value::Int(end) if variables < 2 => Box::new((0..end).map(Value::Int).map(twice)),
        Value::Int64(end) if variables < 2 => Box::new((0..end).map(Value::Int64).map(twice)),
        Value::Uint(end) if variables < 2 => Box::new((0..end).map(Value::Uint).map(twice)),
        other => bail!("`range` cannot go over a {}", other.kind()),
    })
}
