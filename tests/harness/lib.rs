//! Runs the tests. Rust's own runner cannot count a test as skipped once it has started; this one can.
//!
//! `#[macro_use] extern crate harness;` puts its `#[test]` in the place of the standard one. It also takes an `async fn`.

use std::cell::RefCell;
use std::process::ExitCode;
use std::{env, panic, thread};

use clap::Parser;
use libtest_mimic::{Arguments, Completion, Failed, Trial};

pub use harness_attribute::test;
#[doc(hidden)]
pub use inventory;

#[doc(hidden)]
pub struct Test {
    pub path: &'static str,
    pub attributes: &'static [&'static str],
    pub body: fn(),
}

inventory::collect!(Test);

#[doc(hidden)]
#[macro_export]
macro_rules! register {
    ($(#[$attribute:meta])* async fn $name:ident() $body:block) => {
        $crate::register! { $(#[$attribute])* fn $name() { $crate::block_on(async $body) } }
    };
    ($(#[$attribute:meta])* fn $name:ident() $body:block) => {
        $(#[$attribute])* fn $name() $body

        $crate::inventory::submit!($crate::Test {
            path: concat!(module_path!(), "::", stringify!($name)),
            attributes: &[$(stringify!($attribute)),*],
            body: $name,
        });
    };
}

#[doc(hidden)]
pub fn block_on(body: impl Future<Output = ()>) {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().build().unwrap().block_on(body);
}

/// What a test said while it ran.
#[derive(Default)]
struct Record {
    missing: Vec<String>,
    panics: Vec<String>,
}

thread_local! {
    /// Only a test's own thread has one.
    static RECORD: RefCell<Option<Record>> = const { RefCell::new(None) };
}

/// Says what the running test lacks here. It may go on, but it no longer counts as passed.
pub fn skipped(reason: &str) {
    let noted = RECORD.with_borrow_mut(|record| {
        let record = record.as_mut()?;
        record.missing.push(reason.to_owned());
        Some(())
    });
    noted.expect("only a test's own thread can skip it");
    eprintln!("skipped {}: {reason}", thread::current().name().unwrap());
}

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    arguments: Arguments,
    /// A test runs if it matches any filter
    more_filters: Vec<String>,
}

pub fn main() -> ExitCode {
    let Options {
        mut arguments,
        more_filters: mut filters,
    } = Options::parse();
    let mut trials: Vec<Trial> = inventory::iter::<Test>().map(trial).collect();
    trials.sort_by(|left, right| left.name().cmp(right.name()));
    // The library takes one filter only.
    if !filters.is_empty() {
        filters.extend(arguments.filter.take());
        let selects = |filter: &String, trial: &Trial| {
            let mut alone = arguments.clone();
            alone.filter = Some(filter.clone());
            !alone.is_filtered_out(trial)
        };
        trials.retain(|trial| filters.iter().any(|filter| selects(filter, trial)));
    }
    if let (None, Ok(threads)) = (arguments.test_threads, env::var("RUST_TEST_THREADS")) {
        arguments.test_threads = threads.parse().ok();
    }
    // Most tests spend half their time waiting for a server.
    let cores = thread::available_parallelism().map_or(1, usize::from);
    arguments.test_threads.get_or_insert(cores + 2);
    record_panics();
    libtest_mimic::run(&arguments, trials).exit_code()
}

/// Keeps a test's panic for the list of failures at the end.
fn record_panics() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        RECORD.with_borrow_mut(|record| match record {
            Some(record) => record.panics.push(panic.to_string()),
            None => print(panic),
        });
    }));
}

fn trial(test: &'static Test) -> Trial {
    let (_crate, name) = test.path.split_once("::").unwrap();
    let is_ignored = test.attributes.iter().any(|it| it.starts_with("ignore"));
    let on_own_thread = move || {
        let thread = thread::Builder::new().name(name.to_owned());
        thread.spawn(|| run(test.body))?.join().unwrap()
    };
    Trial::ignorable_test(name, on_own_thread).with_ignored_flag(is_ignored)
}

fn run(body: fn()) -> Result<Completion, Failed> {
    RECORD.set(Some(Record::default()));
    let result = panic::catch_unwind(body);
    let record = RECORD.take().unwrap();
    if result.is_err() {
        return Err(record.panics.join("\n").into());
    }
    if record.missing.is_empty() {
        return Ok(Completion::Completed);
    }
    let missing = record.missing.join("; ");
    if env::var_os("TEST_REQUIRE_PEERS").is_some_and(|value| value == "1") {
        return Err(format!("TEST_REQUIRE_PEERS is set, but {missing}").into());
    }
    Ok(Completion::ignored_with(missing))
}
