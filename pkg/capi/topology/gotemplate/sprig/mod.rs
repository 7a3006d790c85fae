//! sprig's functions, less those of dates, chance and cryptography.

pub mod arguments;
mod choices;
mod decimals;
mod durations;
mod encodings;
pub mod formatting;
mod lists;
mod maps;
mod numbers;
mod paths;
mod patterns;
mod re2;
mod text;
mod urls;
mod versions;
mod words;

pub use arguments::Function;
pub use versions::method as version_method;

/// Other names. A `must…` form differs only in how Go reports its failure.
const ALIASES: &[(&str, &str)] = &[
    ("biggest", "max"),
    ("push", "append"),
    ("trimall", "trimAll"),
    ("tuple", "list"),
    ("osBase", "base"),
    ("osClean", "clean"),
    ("osDir", "dir"),
    ("osExt", "ext"),
    ("osIsAbs", "isAbs"),
    ("mustAppend", "append"),
    ("mustChunk", "chunk"),
    ("mustCompact", "compact"),
    ("mustDeepCopy", "deepCopy"),
    ("mustFirst", "first"),
    ("mustHas", "has"),
    ("mustInitial", "initial"),
    ("mustLast", "last"),
    ("mustMerge", "merge"),
    ("mustMergeOverwrite", "mergeOverwrite"),
    ("mustPrepend", "prepend"),
    ("mustPush", "append"),
    ("mustRegexFind", "regexFind"),
    ("mustRegexFindAll", "regexFindAll"),
    ("mustRegexReplaceAll", "regexReplaceAll"),
    ("mustRegexReplaceAllLiteral", "regexReplaceAllLiteral"),
    ("mustRegexSplit", "regexSplit"),
    ("mustRest", "rest"),
    ("mustReverse", "reverse"),
    ("mustSlice", "slice"),
    ("mustToJson", "toJson"),
    ("mustToPrettyJson", "toPrettyJson"),
    ("mustToRawJson", "toRawJson"),
    ("mustUniq", "uniq"),
    ("mustWithout", "without"),
];

pub fn functions() -> impl Iterator<Item = (&'static str, Function)> {
    let families = [
        choices::FUNCTIONS,
        decimals::FUNCTIONS,
        durations::FUNCTIONS,
        encodings::FUNCTIONS,
        formatting::FUNCTIONS,
        lists::FUNCTIONS,
        maps::FUNCTIONS,
        numbers::FUNCTIONS,
        paths::FUNCTIONS,
        patterns::FUNCTIONS,
        text::FUNCTIONS,
        urls::FUNCTIONS,
        versions::FUNCTIONS,
        words::FUNCTIONS,
    ];
    families
        .into_iter()
        .flatten()
        .flat_map(|&(name, function)| {
            let aliases = ALIASES.iter().filter(move |(_, of)| *of == name);
            let names = aliases.map(|(alias, _)| *alias).chain([name]);
            names.map(move |name| (name, function))
        })
}
