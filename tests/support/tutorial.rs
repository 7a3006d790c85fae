//! The commands of a tutorial, run as its reader would, and held to the output that it shows.

use super::{Mixin, Outcome, Running, project_path};
use regex::Regex;
use std::os::unix::fs::symlink;

const END_OF_BLOCK: &str = "-- end of block --";

pub struct Tutorial {
    blocks: Vec<Block>,
}

/// An `sh` block, and the `text` blocks that follow it.
struct Block {
    commands: String,
    shown: String,
}

impl Tutorial {
    pub fn read(name: &str) -> Self {
        let page = project_path(&format!("docs/tutorials/{name}.md"));
        let page = std::fs::read_to_string(page).unwrap();
        let fenced = Regex::new(r"(?ms)^```(\w*)\n(.*?)^```").unwrap();
        let mut blocks: Vec<Block> = Vec::new();
        for found in fenced.captures_iter(&page) {
            match &found[1] {
                "sh" => blocks.push(Block {
                    commands: found[2].to_owned(),
                    shown: String::new(),
                }),
                "text" => blocks.last_mut().unwrap().shown += &found[2],
                other => panic!("a `{other}` block would be neither run nor checked"),
            }
        }
        Self { blocks }
    }

    /// Changes the first block, which writes the files, where they would reach the network.
    pub fn replace(mut self, pattern: &str, replacement: &str) -> Self {
        let (pattern, first) = (Regex::new(pattern).unwrap(), &mut self.blocks[0].commands);
        assert!(pattern.is_match(first), "no `{pattern}` in:\n{first}");
        *first = pattern.replace(first, replacement).into_owned();
        self
    }

    /// Keeps only the first block.
    pub fn files_only(mut self) -> Self {
        self.blocks.truncate(1);
        self
    }

    /// Runs the blocks in one shell, which stops at the first command that fails.
    pub fn start(&self, mixin: &Mixin) -> Running {
        let bin = mixin.folder("bin");
        symlink(env!("CARGO_BIN_EXE_kubernetes"), bin.join("kubernetes")).unwrap();
        let mut script = "exec 2>&1\nPATH=$PATH:/usr/bin:/bin\n".to_owned();
        for block in &self.blocks {
            script += &format!("{}echo '{END_OF_BLOCK}'\n", block.commands);
        }
        let mut shell = mixin.command(which::which("bash").unwrap());
        Running::start(shell.args(["-ec", &script]), "")
    }

    /// Each line that the page shows is one that its block printed.
    #[track_caller]
    pub fn check(&self, outcome: &Outcome) {
        let all = outcome.success().stdout;
        assert_eq!(all.matches(END_OF_BLOCK).count(), self.blocks.len());
        for (block, printed) in self.blocks.iter().zip(all.split(END_OF_BLOCK)) {
            for line in block.shown.lines() {
                let is_printed = printed.lines().any(|it| it == line);
                assert!(is_printed, "`{line}` is not among:\n{printed}");
            }
        }
    }
}
