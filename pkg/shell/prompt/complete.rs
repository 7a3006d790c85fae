//! What the word at the cursor could become.

use anyhow::Result;
use clap::CommandFactory;

use super::grammar::ShellCommand;
use crate::session::catalog;
use crate::shell::live::INFRASTRUCTURE_PREFIX;
use crate::shell::tree::{ClusterTree, TreePath};

/// Where the part to replace starts in `line`, which ends at the cursor, and what could stand there.
pub async fn complete(tree: &ClusterTree, folder: &TreePath, line: &str) -> (usize, Vec<String>) {
    let after_last = |separators: &[char]| line.rfind(separators).map_or(0, |at| at + 1);
    let (command_at, word_at) = (after_last(&[';', '&']), after_last(&[';', '&', ' ']));
    let earlier = Vec::from_iter(line[command_at..word_at].split_whitespace());
    let start = after_last(&[';', '&', ' ', '/', '=', ',']);
    let found = candidates(tree, folder, &earlier, &line[word_at..]).await;
    let mut found = found.unwrap_or_default();
    found.retain(|candidate| candidate.starts_with(&line[start..]));
    (start, found)
}

async fn candidates(
    tree: &ClusterTree,
    folder: &TreePath,
    earlier: &[&str],
    word: &str,
) -> Result<Vec<String>> {
    let grammar = ShellCommand::command();
    let ([command, .., last] | [command @ last]) = earlier else {
        return Ok(command_names(&grammar));
    };
    match word.split_once('=').map_or(*last, |(option, _)| option) {
        "help" => return Ok(command_names(&grammar)),
        "--providers" => {
            let known = catalog::providers(&tree.lookup).await?.into_iter();
            return Ok(known
                .map(|it| it.name.trim_start_matches(INFRASTRUCTURE_PREFIX).into())
                .collect());
        }
        "--flavor" => {
            let provider = match earlier.get(1) {
                Some(name) if !name.starts_with('-') => {
                    tree.cluster_named(folder, name).await?.provider
                }
                _ => folder.provider().unwrap_or_default().into(),
            };
            return tree.flavors(&provider).await;
        }
        _ => {}
    }
    if word.starts_with('-') || *command == "init" {
        let options = grammar
            .find_subcommand(command)
            .into_iter()
            .flat_map(clap::Command::get_arguments);
        let spelled = |option: &clap::Arg| {
            let end = if option.get_action().takes_values() {
                '='
            } else {
                ' '
            };
            Some(format!("--{}{end}", option.get_long()?))
        };
        return Ok(options.filter_map(spelled).collect());
    }
    let parent = tree
        .resolve(folder, &word[..word.rfind('/').map_or(0, |at| at + 1)])
        .await?;
    let mut names = Vec::new();
    for path in tree.list(&parent).await? {
        if path.is_folder() {
            names.push(path.name() + "/");
        } else if *command != "cd" {
            names.push(path.name() + " ");
        }
    }
    Ok(names)
}

fn command_names(grammar: &clap::Command) -> Vec<String> {
    let names = grammar
        .get_subcommands()
        .flat_map(clap::Command::get_name_and_visible_aliases);
    names.map(|name| format!("{name} ")).collect()
}
