//! Go templates, as classes use them for names, conditions and values.

mod size;
mod sprig;
#[cfg(test)]
mod tests;
mod values;

use anyhow::{Result, bail};
use gotmpl::parse::{CommandNode, Expr, ListNode, Node, PipeNode};
use gotmpl::{MissingKey, Template, TemplateError, Value as GoValue};
use serde_json::Value;

use self::size::{TOO_LARGE, weigh, within_limit};
use self::sprig::Function;
use self::values::{print, to_go};

use crate::error::Problem;

const GO_FUNCTIONS: &str =
    "and call eq ge gt html index js le len lt ne not or print printf println urlquery";
const PRINT: &str = "printAsGo";
const MOST_ITERATIONS: u64 = 100_000;

/// A patch's template: sprig's functions, and a missing key is empty.
pub fn render(source: &str, data: &Value) -> Result<String> {
    let mut template = with_functions(sprig::functions());
    template = template.func(PRINT, |arguments| {
        Ok(match arguments.first() {
            None | Some(GoValue::Nil) => GoValue::Nil,
            Some(value) => print(value).into(),
        })
    });
    template = template.parse(source)?;
    let mut names: Vec<String> = template
        .templates()
        .into_iter()
        .map(str::to_owned)
        .collect();
    names.push("template".into());
    let mut trees = Vec::new();
    for name in names {
        if let Some(mut tree) = template.lookup(&name).cloned() {
            prepare(&mut tree)?;
            trees.push((name, tree));
        }
    }
    let template = trees.into_iter().fold(template, |template, (name, tree)| {
        template.add_parse_tree(&name, tree)
    });
    let mut output = Bounded(String::new());
    match template.execute_template_fmt(&mut output, "template", &to_go(data)) {
        Err(TemplateError::Write) => bail!(TOO_LARGE),
        result => Ok(result.map(|()| output.0)?),
    }
}

/// A naming template: no sprig, and a missing key is an error.
pub fn render_strictly(source: &str, data: &Value) -> Result<String> {
    let is_go_function =
        |(name, _): &&(&str, Function)| GO_FUNCTIONS.split(' ').any(|known| known == *name);
    let template =
        with_functions(sprig::functions().filter(is_go_function)).missing_key(MissingKey::Error);
    let mut output = Bounded(String::new());
    template
        .parse(source)?
        .execute_fmt(&mut output, &to_go(data))?;
    Ok(output.0)
}

/// A template in which nothing that a function takes or gives is past the limit.
fn with_functions(functions: impl Iterator<Item = &'static (&'static str, Function)>) -> Template {
    let template = Template::new("template").max_range_iters(MOST_ITERATIONS);
    functions
        .chain(sprig::ESCAPES)
        .fold(template, |template, (name, function)| {
            template.func(name, move |arguments| {
                let fitting = |value: GoValue| weigh(std::slice::from_ref(&value)).map(|_| value);
                let result = weigh(arguments)
                    .and_then(|_| function(arguments))
                    .and_then(fitting);
                result.map_err(|error| TemplateError::Exec(format!("`{name}`: {error}")))
            })
        })
}

struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        within_limit(self.0.len() + text.len()).map_err(|_| std::fmt::Error)?;
        self.0.write_str(text)
    }
}

/// Refuses unknown functions even in a branch that is not taken, and sends what is printed through `print`.
fn prepare(list: &mut ListNode) -> Result<()> {
    for node in &mut list.nodes {
        match node {
            Node::Action(action) => {
                check_pipeline(&action.pipe)?;
                if action.pipe.decl.is_empty() {
                    let pos = action.pos;
                    action.pipe.commands.push(CommandNode {
                        pos,
                        args: vec![Expr::Identifier(pos, PRINT.into())],
                    });
                }
            }
            Node::If(branch) | Node::Range(branch) | Node::With(branch) => {
                check_pipeline(&branch.pipe)?;
                prepare(&mut branch.body)?;
                branch.else_body.iter_mut().try_for_each(prepare)?;
            }
            Node::Template(call) => call.pipe.iter().try_for_each(check_pipeline)?,
            Node::List(list) => prepare(list)?,
            _ => {}
        }
    }
    Ok(())
}

fn check_pipeline(pipeline: &PipeNode) -> Result<()> {
    pipeline
        .commands
        .iter()
        .flat_map(|command| &command.args)
        .try_for_each(check_expression)
}

fn check_expression(expression: &Expr) -> Result<()> {
    match expression {
        Expr::Identifier(_, name) => {
            let mut known = GO_FUNCTIONS
                .split(' ')
                .chain(sprig::functions().map(|(name, _)| *name));
            if !known.any(|known| known == name.as_str()) {
                bail!(
                    Problem::new(format!(
                        "the template function `{name}` is not supported in a plan"
                    ))
                    .hint("docs/topology.md lists the supported ones; a real run is not affected")
                );
            }
            Ok(())
        }
        Expr::Pipe(_, pipeline) => check_pipeline(pipeline),
        Expr::Chain(_, inner, _) => check_expression(inner),
        _ => Ok(()),
    }
}
