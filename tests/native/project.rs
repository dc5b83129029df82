//! Rules about the source itself.

use std::fs::read_to_string;

use stepscope::export::Format;
use stepscope::model::{Code, Scope};
use stepscope::query::TableName;

use crate::support::{export, files_under, open_events, training};

/// Each stage may use those before it.
const STAGES: [&[&str]; 7] = [
    &["model"],
    &["source"],
    &["import"],
    &["analysis", "timeline", "graph"],
    &["diagnosis"],
    &["export"],
    &["query"],
];

/// The words of the code in a folder, without its comments.
fn words(folder: &str) -> Vec<(String, String)> {
    let files = files_under(folder)
        .into_iter()
        .map(|file| (file.display().to_string(), read_to_string(file).unwrap()));
    let code = |text: &str| {
        text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join(" ")
    };
    files.map(|(path, text)| (path, code(&text))).collect()
}

/// The top-level modules that some code names, as in `crate::a::b` and `crate::{a, b::{c}}`.
fn modules_used(code: &str) -> Vec<&str> {
    fn first_word(text: &str) -> &str {
        text.trim_start().split(|c: char| !c.is_alphanumeric()).next().unwrap()
    }
    let mut used = Vec::new();
    for path in code.split("crate::").skip(1) {
        match path.strip_prefix('{') {
            Some(group) => used.extend(group.split(';').next().unwrap().split(',').map(first_word)),
            None => used.push(first_word(path)),
        }
    }
    used
}

#[test]
fn data_flows_one_way() {
    assert_eq!(modules_used("use crate::{a, b::c}; crate::d::e()"), ["a", "b", "d"]);
    let stage = |module: &str| STAGES.iter().position(|stage| stage.contains(&module));
    for folder in
        std::fs::read_dir("src").unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap())
    {
        if folder == "bin" || folder == "lib.rs" {
            continue;
        }
        let own = stage(&folder).unwrap_or_else(|| panic!("src/{folder} has no place among the stages"));
        for (path, code) in words(&format!("src/{folder}")) {
            assert!(!code.contains("super::super"), "{path} goes round this check");
            for module in modules_used(&code) {
                assert!(
                    stage(module).is_none_or(|used| used <= own),
                    "{path} uses {module}, which comes later"
                );
            }
            for outside in ["std::fs", "std::time", "web_sys", "js_sys"] {
                assert!(!code.contains(outside), "{path} uses {outside}");
            }
        }
    }
}

#[test]
fn analyses_know_no_framework() {
    for (path, code) in [words("src/analysis"), words("src/timeline")].concat() {
        for name in
            ["torch", "tensorflow", "jax", "kineto", "xplane", "cuda", "crate::import", "crate::source"]
        {
            assert!(!code.to_lowercase().contains(name), "{path} mentions {name}");
        }
    }
}

#[test]
fn the_manual_has_each_public_table_with_its_keys() {
    let (manual, run) = (read_to_string("docs/command-line.md").unwrap(), open_events(training(0..1)));
    let lines: Vec<&str> = manual.lines().collect();
    for &(name, _) in TableName::PUBLIC {
        let is_its = |line: &&str| {
            line.split('|').nth(1).is_some_and(|names| names.contains(&format!("`{}`", name.name())))
        };
        let at = lines.iter().rposition(is_its).unwrap_or_else(|| panic!("{name:?}"));
        let described = lines[at - usize::from(lines[at].contains("The same"))..=at].concat();
        for key in export(&run, name, Scope::default(), Format::Csv).lines().next().unwrap().split(',') {
            assert!(described.contains(&format!("`{key}`")), "{name:?} has {key}");
        }
    }
}

#[test]
fn every_health_code_is_in_the_manual() {
    let manual = read_to_string("docs/formats.md").unwrap();
    for code in Code::ALL {
        assert!(manual.contains(&format!("| `{}` | {} |", code.name(), code.level().name())), "{code:?}");
    }
}
